/** Where a session works: in a tree of its own, in a tree that was there, or in any other folder. */

import path from 'node:path';
import { HermesError } from '../base/errors.js';
import { lstatIfAny } from '../base/files.js';
import { readHead } from '../git/registrations.js';
import { gitDirOf } from '../git/repository.js';
import type { LaneTree } from '../lifecycle/leave.js';
import type { OpenTree } from '../lifecycle/open-tree.js';
import { summarizeWork, type WorkSummary } from '../lifecycle/work-summary.js';
import { insistsOnSandbox, isLocal, placeOf, type ShellPlace } from '../sandbox/place.js';
import { backendOf, closeShell, confineHere, noteOnShell, shellOf } from '../sandbox/shell.js';
import type { Session, Source } from '../session/store.js';
import { readTreeRecord } from '../worktree/tree-record.js';
import { openWorkspace, type Workspace, type WorkspaceOptions, workspaceIfAny } from '../worktree/workspace.js';
import type { Place, SessionContext } from './context.js';
import { type FixedSettings, fixedSettingsOf } from './fixed-settings.js';

export interface WorkingFolder extends Pick<OpenTree, 'neverStarted' | 'end' | 'handOver'> {
  place: Place;
  marker: string | null;
  workspace?: Workspace;
  /** In a tree, each of its turns is a lane's. `isOwn`: that tree was made for it. */
  lane?: { open: OpenTree; isOwn: boolean };
  repo?: string;
  tree?: string;
  branch?: string | null;
}

const NO_TREE = { tree: null, path: null, base: null, cleanup: null };
const UNKNOWN: WorkSummary = { branch: null, head: null, changed_files: [], commits: [] };

function shellIn(workspace: Workspace, tree: LaneTree): Pick<Place, 'shell' | 'confinement'> {
  return {
    shell: async (approved, signal) =>
      (await import('../lifecycle/tree-shell.js')).treeShell(workspace, tree, approved ? 'approved' : 'agent', signal),
    confinement: async () => (await confineHere(placeOf(workspace, tree), 'server')).within,
  };
}

const folderOr = (tree: LaneTree, cwd = tree.path): string => (lstatIfAny(cwd)?.isDirectory() ? cwd : tree.path);

export function folderInOwnTree(workspace: Workspace, open: OpenTree, cwd?: string): WorkingFolder {
  const { repo } = workspace;
  const { tree, env, inherit, notReady = [] } = open;
  const notes =
    `You are in a git worktree of your own, on ${tree.branch ? `the branch ${tree.branch}` : 'a detached HEAD'}, made from ` +
    `${tree.base.description}. Other agents may be working in other trees of this repository. Stay on this branch, and commit ` +
    `finished work to it. Servers should listen on ports ${env.HERMES_PORT} to ${Number(env.HERMES_PORT) + 9}.` +
    notReady.map((line) => ` ${line.replace(/(?<= in the tree), or .*/, '.')}`).join('');
  return {
    ...open,
    ...{ workspace, lane: { open: open, isOwn: true }, repo: repo.root, tree: tree.name, branch: tree.branch },
    place: {
      dir: tree.path,
      cwd: folderOr(tree, cwd),
      env,
      inherit,
      notes: [notes, noteOnShell(workspace.settings)].filter(Boolean).join(' '),
      stateDir: repo.stateDir,
      ...shellIn(workspace, tree),
    },
  };
}

/** The tree is someone else's to remove. */
export function folderInSharedTree(workspace: Workspace, open: OpenTree, cwd: string): WorkingFolder {
  const { tree, env } = open;
  return {
    ...open,
    ...{
      workspace,
      lane: { open: open, isOwn: false },
      repo: workspace.repo.root,
      tree: tree.name,
      branch: tree.branch,
    },
    place: {
      dir: tree.path,
      cwd: folderOr(tree, cwd),
      env,
      inherit: open.inherit,
      stateDir: workspace.repo.stateDir,
      notes: noteOnShell(workspace.settings),
      ...shellIn(workspace, tree),
    },
    end: async () => ({ ...(await open.end(true)), ...NO_TREE }),
  };
}

/** A worktree that the user made by hand has a git view like ours, if the settings ask for more than `auto`. */
function shellPlaceOf(context: ShellPlace['workspace'], workspace: Workspace | undefined, cwd: string): ShellPlace {
  const [here, { settings }] = [workspace?.repo.here, context];
  const isLinked = workspace && here && here.gitDir !== workspace.repo.commonDir;
  if (isLinked && (!isLocal(settings) || insistsOnSandbox(settings)))
    return placeOf(workspace, { ...here, adminDir: here.gitDir });
  return { workspace: workspace ?? context, path: here?.path ?? cwd };
}

export async function folderInPlace(
  { home, settings, warn }: Pick<SessionContext, 'home' | 'settings' | 'warn'>,
  workspace: Workspace | undefined,
  cwd: string,
): Promise<WorkingFolder> {
  const here = workspace?.repo.here;
  const shellPlace = shellPlaceOf({ home, settings, tell: (_, message) => warn(message) }, workspace, cwd);
  await backendOf(shellPlace).catch(async (error: unknown) => {
    await closeShell(shellPlace);
    throw error;
  });
  const start = here && (await readHead(workspace.repo.git.at(here.gitDir)));
  return {
    place: {
      dir: here?.path ?? cwd,
      cwd,
      stateDir: workspace?.repo.stateDir,
      notes: noteOnShell(settings),
      shell: (approved) => shellOf(shellPlace, approved ? 'approved' : 'agent'),
      confinement: async () => (await confineHere(shellPlace, 'server')).within,
    },
    marker: null,
    workspace: here && workspace,
    repo: here && workspace.repo.root,
    branch: start?.branch,
    neverStarted() {},
    async handOver(takeOver) {
      const result = await takeOver();
      await closeShell(shellPlace);
      return result;
    },
    async end() {
      await closeShell(shellPlace);
      const summary = start && summarizeWork(workspace.repo, { adminDir: here.gitDir, path: here.path }, start.head);
      return { ...NO_TREE, ...((await summary?.catch(() => undefined)) ?? UNKNOWN) };
    },
  };
}

/** `startedAt` is from before its tree was made. */
export function createSessionAt(
  { store, model }: SessionContext,
  folder: WorkingFolder,
  fixed: FixedSettings,
  source: Source | undefined,
  startedAt: number,
): Session {
  const { repo, tree, branch, place } = folder;
  const adminDir = tree === undefined ? undefined : gitDirOf(place.dir);
  const tree_id = adminDir && readTreeRecord(adminDir).id;
  const id = store.createSession({
    ...{ repo, tree, branch, dir: place.dir, cwd: place.cwd ?? place.dir, source, started_at: startedAt },
    ...{ model: model.model, provider: model.provider, settings: JSON.stringify({ ...fixed, tree_id }) },
  });
  return store.session(id) as Session;
}

export interface Returning extends Omit<WorkspaceOptions, 'repo'> {
  setupMarker?: string;
  signal?: AbortSignal;
}

/** Where a stored session worked. A tree that was removed comes back first. */
export async function returnToFolder(
  context: SessionContext,
  session: Session,
  options: Returning,
): Promise<WorkingFolder> {
  const { store, settings } = context;
  const { repo, tree, cwd, thread } = session;
  const fixed = fixedSettingsOf(session);
  const wanted = repo && tree ? repo : cwd;
  if (!lstatIfAny(wanted)) {
    throw new HermesError('not-found', `The session ${session.id} worked in ${wanted}, which is gone.`, {
      hint: 'Continue it in another folder with --in DIR.',
    });
  }
  const at = { ...options, repo: wanted, acceptHooks: fixed?.accept_hooks };
  if (!repo || !tree) return folderInPlace(context, await workspaceIfAny(at, settings), cwd);
  const workspace = await openWorkspace(at, settings);
  const { reopenTree } = await import('../lifecycle/reopen.js');
  const open = await reopenTree(workspace, {
    ...fixed?.own_tree,
    name: tree,
    id: fixed?.tree_id,
    branch: session.branch,
    since: store.session(thread)?.started_at ?? 0,
    reason: `the open session ${thread}`,
    setupMarker: options.setupMarker,
    spareLeftovers: !fixed?.own_tree,
    signal: options.signal,
  });
  const inTree = path.join(open.tree.path, path.relative(session.dir, cwd));
  return (fixed?.own_tree ? folderInOwnTree : folderInSharedTree)(workspace, open, inTree);
}
