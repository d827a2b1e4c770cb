/** `!command`: run here and now, in the session's folder, or with `/exec` in lanes' trees. Neither it nor its output is stored, or shown to the model. */

import { dangerOf } from '../../agent/guard/danger.js';
import { shellEnvironment } from '../../agent/shell-environment.js';
import { printableLine } from '../../base/text.js';
import { fixedSettingsOf } from '../../conversation/fixed-settings.js';
import type { Registration } from '../../git/registrations.js';
import type { Repository } from '../../git/repository.js';
import { readOverview } from '../../lane/overview.js';
import { findLaneWithTree, lanesWithTrees, whileVisiting } from '../../lane/visit.js';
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
  const { dir, cwd, tree } = sessionAt(chat);
  const repo = tree === null ? undefined : (await openWorkspace(chat.where)).repo;
  await runAt(chat, command, { dir, cwd }, repo && { repo, tree: await findTree(repo, tree ?? '') });
}

/** With no `name`, in each tree in turn. */
export async function runInLanes(chat: Chat, name: string | undefined, command: string): Promise<void> {
  const { where } = chat;
  const workspace = await openWorkspace(where);
  const overview = await readOverview(workspace);
  const lanes = name === undefined ? lanesWithTrees(overview) : [findLaneWithTree(overview, name)];
  if (lanes.length === 0) chat.say('No lane has a tree here.');
  for (const { name: heading, tree } of lanes) {
    if (where.signal.aborted) return;
    if (name === undefined) chat.print([paint('bold', `== ${printableLine(heading)}`)]);
    await whileVisiting(workspace, tree, 'hermes exec', () =>
      runAt(chat, command, { dir: tree.path, cwd: tree.path }, { repo: workspace.repo, tree }),
    ).catch((error: unknown) => chat.complain(error));
  }
}

async function runAt(
  chat: Chat,
  command: string,
  { dir, cwd }: { dir: string; cwd: string },
  within: { repo: Repository; tree: Registration } | undefined,
): Promise<void> {
  const [session, { where }, own] = [sessionAt(chat), chat, childEnvironment()];
  // It is the user's own command, so it keeps the user's tokens.
  const env = within
    ? shellEnvironment('', Object.keys(own), treeEnvironment(within.tree), inheritedIn(within.repo, within.tree, own))
    : shellEnvironment('', Object.keys(own), {}, own);
  const reason = fixedSettingsOf(session)?.yolo
    ? undefined
    : dangerOf(command, { dir, cwd, env, startedAt: Date.now() });
  if (reason && !(await chat.questions.approve({ command, reason }, where.signal))) return chat.say('It was not run.');

  const failure = await showRun(chat, inShell(command), { cwd, env });
  if (failure) chat.print([paint('red', `! ${failure}`)]);
}
