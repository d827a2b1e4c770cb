/** `!command`: run here and now, in the session's folder. Neither it nor its output is stored, or shown to the model. */
import { dangerOf } from '../../agent/guard/danger.js';
import { shellEnvironment } from '../../agent/shell-environment.js';
import { getTree } from '../../api/trees.js';
import { frozenOf } from '../../lane/frozen.js';
import { childEnvironment } from '../../process/environment.js';
import { inShell } from '../../process/shell.js';
import { sessionAt } from '../desk.js';
import { paint } from '../output.js';
import type { Chat } from './chat.js';
import { showRun } from './shown-run.js';

export async function runShellCommand(chat: Chat, command: string): Promise<void> {
  if (!command) return chat.say('!COMMAND runs a shell command in this folder, outside the conversation.');
  const [session, { where }, own] = [sessionAt(chat), chat, childEnvironment()];
  const { dir, cwd, tree } = session;
  // It is the user's own command, so it keeps the user's tokens.
  const env = shellEnvironment('', Object.keys(own), tree ? (await getTree(tree, where)).env : {}, own);
  const reason = frozenOf(session)?.yolo ? undefined : dangerOf(command, { dir, cwd, env, startedAt: Date.now() });
  if (reason && !(await chat.questions.approve({ command, reason }, where.signal))) return chat.say('It was not run.');

  const failure = await showRun(chat, inShell(command), { cwd, env });
  if (failure) chat.print([paint('red', `! ${failure}`)]);
}
