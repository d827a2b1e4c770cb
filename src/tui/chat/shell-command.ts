/** `!command`: run here and now, in the session's folder. Neither it nor its output is stored, or shown to the model. */
import { stripVTControlCharacters } from 'node:util';
import { dangerOf } from '../../agent/guard/danger.js';
import { shellEnvironment } from '../../agent/shell-environment.js';
import { getTree } from '../../api/trees.js';
import { printable } from '../../base/text.js';
import { frozenOf } from '../../lane/frozen.js';
import { childEnvironment } from '../../process/environment.js';
import { describeEnd, runShell } from '../../process/shell.js';
import { sessionAt } from '../desk.js';
import { paint } from '../output.js';
import type { Chat } from './chat.js';

const LONGEST_LINE = 64 * 1024;

export async function runShellCommand(chat: Chat, command: string): Promise<void> {
  if (!command) return chat.say('!COMMAND runs a shell command in this folder, outside the conversation.');
  const [session, { where }, own] = [sessionAt(chat), chat, childEnvironment()];
  const { dir, cwd, tree } = session;
  // It is the user's own command, so it keeps the user's tokens.
  const env = shellEnvironment('', Object.keys(own), tree ? (await getTree(tree, where)).env : {}, own);
  const reason = frozenOf(session)?.yolo ? undefined : dangerOf(command, { dir, cwd, env, startedAt: Date.now() });
  if (reason && !(await chat.questions.approve({ command, reason }, where.signal))) return chat.say('It was not run.');

  const rest = { stdout: '', stderr: '' };
  // A carriage return starts a progress line again.
  const show = (lines: string[]): void =>
    chat.print(
      lines.map((line) => printable(stripVTControlCharacters(line).replace(/\r+$/, '').split('\r').at(-1) ?? '')),
    );
  const onOutput = (text: string, from: keyof typeof rest): void => {
    const lines = (rest[from] + text).split('\n');
    rest[from] = (lines.at(-1)?.length ?? 0) > LONGEST_LINE ? '' : (lines.pop() ?? '');
    show(lines);
  };
  const result = await runShell(command, { cwd, env, signal: where.signal, onOutput });
  show(Object.values(rest).filter(Boolean));
  if (result.end !== 'exited') chat.print([paint('red', `! ${describeEnd(result)}`)]);
  else if (result.exitCode !== 0) chat.print([paint('red', `! exited ${result.exitCode}`)]);
}
