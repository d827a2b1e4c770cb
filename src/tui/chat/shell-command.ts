/** `!command`: run here and now, in the session's folder. Neither it nor its output is stored, or shown to the model. */

import { dangerOf } from '../../agent/guard/danger.js';
import { shellEnvironment } from '../../agent/shell-environment.js';
import { fixedSettingsOf } from '../../conversation/fixed-settings.js';
import { paint } from '../../print/output.js';
import { childEnvironment } from '../../process/environment.js';
import { inShell } from '../../process/shell.js';
import { inheritedIn, treeEnvironment } from '../../worktree/environment.js';
import { findTree } from '../../worktree/find.js';
import { openWorkspace } from '../../worktree/workspace.js';
import { sessionAt } from '../command-context.js';
import type { Chat } from './chat.js';
import { showRun } from './shown-run.js';

export async function runShellCommand(chat: Chat, command: string): Promise<void> {
  if (!command) return chat.say('!COMMAND runs a shell command in this folder, outside the conversation.');
  const [session, { where }, own] = [sessionAt(chat), chat, childEnvironment()];
  const { dir, cwd, tree } = session;
  // It is the user's own command, so it keeps the user's tokens.
  const repo = tree === null ? undefined : (await openWorkspace(where)).repo;
  const found = repo && (await findTree(repo, tree ?? ''));
  const env = found
    ? shellEnvironment('', Object.keys(own), treeEnvironment(found), inheritedIn(repo, found, own))
    : shellEnvironment('', Object.keys(own), {}, own);
  const reason = fixedSettingsOf(session)?.yolo
    ? undefined
    : dangerOf(command, { dir, cwd, env, startedAt: Date.now() });
  if (reason && !(await chat.questions.approve({ command, reason }, where.signal))) return chat.say('It was not run.');

  const failure = await showRun(chat, inShell(command), { cwd, env });
  if (failure) chat.print([paint('red', `! ${failure}`)]);
}
