/** Where a resumed session works. */
import path from 'node:path';
import { asNote } from '../agent/history.js';
import { readSaved } from '../archive/catalog.js';
import { HermesError } from '../base/errors.js';
import { exists, isInside } from '../base/files.js';
import { branchHead } from '../git/refs.js';
import { locate } from '../git/registrations.js';
import { treePath } from '../git/trees-dirs.js';
import type { Session, SessionStore } from '../session/store.js';
import { busyThreads } from '../session/turns.js';
import type { Workspace, WorkspaceOptions } from '../worktree/workspace.js';
import { belongsToLane, type FixedSettings } from './fixed-settings.js';

type Place = Pick<Session, 'cwd' | 'dir' | 'repo' | 'tree'> & Partial<Pick<Session, 'branch'>>;

interface Resuming {
  options: WorkspaceOptions & { dir?: string; restoreCwd?: boolean };
  store: SessionStore;
  /** The folder that was named, or else the current one. */
  wanted: string;
  workspace(): Promise<Workspace | undefined>;
}

/** The tree that the user stands in, if any. */
export function treeHere(workspace: Workspace | undefined): string | undefined {
  const here = workspace?.repo.here && locate(workspace.repo, workspace.repo.here.gitDir);
  return here?.place === 'tree' ? here.name : undefined;
}

function moveTo(place: Place, { store, options }: Resuming, session: Session): Place {
  const refuse = (why: string): HermesError =>
    new HermesError('usage', `The session ${session.id} cannot move: ${why}.`);
  if (belongsToLane(session) && place.tree !== session.tree) throw refuse(`it belongs to the lane ${session.tree}`);
  if (busyThreads(store).includes(session.thread)) throw refuse('it has a turn, a goal or a loop');
  if (session.tree && place.tree !== session.tree)
    options.onNotice?.({ level: 'info', message: `Any work in its tree ${session.tree} stays there.` });
  const content = asNote('The user has moved this session to another folder.', `Work in ${place.cwd} from now on.`);
  if (store.lastMessageId(session.id) > 0) store.appendMessage(session.id, { role: 'user', content });
  return place.dir === session.dir ? place : { ...place, branch: null };
}

/** Unless told otherwise, a session stays in its folder. Only one that has never run here, or whose folder is gone, can be given another. */
export async function whereToResume(
  resuming: Resuming,
  session: Session,
  fixed: FixedSettings | undefined,
): Promise<Place | undefined> {
  const { options, wanted } = resuming;
  const isMoving = options.restoreCwd === false && wanted !== session.cwd;
  if (!isMoving && (options.dir ?? options.repo) === undefined) return undefined;
  const workspace = await resuming.workspace();
  const repo = workspace?.repo;
  const here = {
    cwd: wanted,
    dir: repo?.here?.path ?? wanted,
    repo: repo?.root ?? null,
    tree: treeHere(workspace) ?? null,
  };
  if (isMoving) return moveTo(here, resuming, session);
  if (fixed && exists(session.tree && session.repo ? session.repo : session.cwd)) {
    if ((repo && repo.root === session.repo) || isInside(session.dir, wanted)) return undefined;
    throw new HermesError('usage', `The session ${session.id} works in ${session.dir}, and that cannot change.`);
  }
  if (repo && session.tree) {
    const [{ tree }, dir] = [session, treePath(repo, session.tree)];
    const [saved, head] = await Promise.all([readSaved(repo), session.branch && branchHead(repo.git, session.branch)]);
    // It is the same repository, in another place.
    if (fixed && (exists(dir) || head || saved.some(({ name }) => name === tree))) {
      return { cwd: path.join(dir, path.relative(session.dir, session.cwd)), dir, repo: repo.root, tree };
    }
  }
  if (session.tree)
    options.onNotice?.({
      level: 'warning',
      message: `Nothing of its tree ${session.tree} is there, so it works in ${wanted} itself.`,
    });
  return here;
}
