/** The library's functions that run the user's own command, or editor, in lanes' trees. */

import { HermesError, messageOf } from '../base/errors.js';
import { type HostOptions, type HostResult, hostedDriver } from '../drivers/hosted.js';
import { readOverview } from '../lane/overview.js';
import { newRecord } from '../lane/record.js';
import { LaneRecorder } from '../lane/recorder.js';
import { findLaneWithTree, type LaneWithTree, lanesWithTrees, whileVisiting } from '../lane/visit.js';
import { useTree } from '../lifecycle/open-tree.js';
import { chosenEditor, editorCommand } from '../process/editor.js';
import { markRun } from '../process/leftovers.js';
import { recover } from '../sweep/recover.js';
import { baseOf } from '../worktree/base.js';
import { treeEnvironment } from '../worktree/environment.js';
import { openWorkspace, type Workspace, type WorkspaceOptions } from '../worktree/workspace.js';

type Hosting = Omit<HostOptions, 'spareLeftovers'>;

export interface ExecOptions extends WorkspaceOptions, Hosting {}

export interface ExecResult extends HostResult {
  name: string;
  path: string;
}

export interface ExecReport {
  /** In the order in which they ran. */
  lanes: ExecResult[];
}

/** Runs a command at the top of a lane's tree, with this process's stdin, stdout and stderr. A failure of it is a result. */
export async function execInLane(name: string, options: ExecOptions): Promise<ExecResult> {
  const workspace = await openFor(options);
  return runIn(workspace, findLaneWithTree(await readOverview(workspace), name), options);
}

/** The same in each tree in turn, going on after a failure. Once `signal` aborts, no further tree is begun. */
export async function execInAllLanes(
  options: ExecOptions & { onLane?: (lane: { name: string; path: string }) => void },
): Promise<ExecReport> {
  const workspace = await openFor(options);
  const lanes: ExecResult[] = [];
  for (const lane of lanesWithTrees(await readOverview(workspace))) {
    if (options.signal?.aborted) break;
    const place = { name: lane.name, path: lane.tree.path };
    options.onLane?.(place);
    const notRun = (error: unknown): ExecResult => ({ ...place, exit_code: 1, error: messageOf(error) });
    lanes.push(await runIn(workspace, lane, options).catch(notRun));
  }
  return { lanes };
}

/** Hands a lane's tree to `editor`, a shell command that defaults to `$VISUAL` or `$EDITOR`, and waits for that to exit. */
export async function openInEditor(
  name: string,
  options: Omit<ExecOptions, 'command'> & { editor?: string } = {},
): Promise<ExecResult> {
  const workspace = await openWorkspace(options);
  await recover(workspace, { wait: false });
  const lane = findLaneWithTree(await readOverview(workspace), name);
  const editor = options.editor || chosenEditor();
  if (!editor)
    throw new HermesError('config', 'No editor is set.', { hint: 'Set VISUAL or EDITOR, as in `export VISUAL=code`.' });
  return runIn(workspace, lane, { ...options, command: editorCommand(editor, lane.tree.path) }, 'hermes open');
}

async function openFor(options: ExecOptions): Promise<Workspace> {
  if (!Array.isArray(options.command) || !options.command[0])
    throw new HermesError('usage', 'There is no command to run.');
  const workspace = await openWorkspace(options);
  await recover(workspace, { wait: false });
  return workspace;
}

/** The driver of `hermes -w -- COMMAND`, outside the life cycle: a recorder that is never opened writes nothing. */
function runIn(
  workspace: Workspace,
  { name, tree }: LaneWithTree,
  hosting: Hosting,
  reason = 'hermes exec',
): Promise<ExecResult> {
  return whileVisiting(workspace, tree, reason, async () => {
    const { repo } = workspace;
    const used = useTree(workspace, { ...tree, base: baseOf('HEAD', tree.head ?? '', 'head') }, { setup: markRun() });
    const { result } = await hostedDriver({ ...hosting, repo: repo.root, spareLeftovers: true }, { isVisit: true })
      .run({
        workspace,
        open: { ...used, env: treeEnvironment(tree) },
        recorder: new LaneRecorder(workspace, newRecord(name, 'command', repo.branchPrefix)),
        signal: hosting.signal ?? new AbortController().signal,
        prompt: () => '',
        onEvent() {},
      })
      .finally(used.release);
    return { name, path: tree.path, ...result };
  });
}
