/** Operations under way, one folder each. An entry is written before the first change and deleted after the last. */
import fs from 'node:fs';
import path from 'node:path';
import { deleteFolder, exists, flush, namesIn, readIfAny, writeAtomically } from '../base/files.js';
import type { Repository } from '../git/repository.js';
import { disown, keepFresh, ownedName } from '../process/mutex.js';

interface Common {
  version: 1;
  /** The tree's final path. */
  path: string;
  /** The reason in the tree's lock while the operation runs. */
  lock: string;
  /** Where the repository was, so that the entry still makes sense after a move. */
  root: string;
}

/** A creation or a restore. */
export interface BuildEntry extends Common {
  op: 'build';
  staging: string;
  newBranch?: { name: string; head: string };
}

export interface RemoveEntry extends Common {
  op: 'remove';
  adminDir: string;
  trash: string;
  tarball?: string;
  refs: { ref: string; oid: string }[];
  deleteBranch?: { name: string; head: string };
  /** Our other refs for the tree, which go with it. */
  pins?: string[];
  /** The name of a link that stands beside the tree. */
  link?: string;
}

/** `index` and `files` are tree objects, or `head` where they are the same as that. */
export interface CheckoutState {
  head: string;
  branch: string | null;
  index: string;
  files: string;
}

/** An undo or a sync. */
export interface ChangeEntry extends Omit<Common, 'lock'> {
  op: 'change';
  adminDir: string;
  from: CheckoutState;
  to: CheckoutState;
  /** The time of the checkpoint that it began with. */
  checkpoint?: number;
}

/** Only the next `land` settles one, since nothing else may touch the user's checkout. */
export interface LandEntry extends Pick<Common, 'version' | 'root'> {
  op: 'land';
  /** Those that have landed or are landing, and whose trees have yet to go. */
  lanes: string[];
  /** While the checkout that has trunk out is being moved. */
  moving?: { path: string; gitDir: string; branch: string; from: string; to: string };
}

type Entry = BuildEntry | RemoveEntry | ChangeEntry | LandEntry;

export interface Operation<T extends Entry = Entry> {
  dir: string;
  entry: T;
}

const journalDir = (repo: Repository): string => path.join(repo.stateDir, 'journal');
const heartbeats = new Map<string, () => void>();

export async function beginOperation<T extends Entry>(repo: Repository, entry: T): Promise<Operation<T>> {
  const operation = { dir: path.join(journalDir(repo), await ownedName()), entry };
  fs.mkdirSync(operation.dir, { recursive: true });
  try {
    saveOperation(operation);
    if (entry.op === 'remove') flush(journalDir(repo));
  } catch (error) {
    await deleteFolder(operation.dir);
    throw error;
  }
  heartbeats.set(operation.dir, keepFresh(operation.dir));
  return operation;
}

export function saveOperation({ dir, entry }: Operation): void {
  writeAtomically(path.join(dir, 'entry.json'), JSON.stringify(entry), {
    durable: entry.op === 'remove' || entry.op === 'land',
  });
}

function stopHeartbeat(dir: string): void {
  heartbeats.get(dir)?.();
  heartbeats.delete(dir);
}

/** Leaves an operation that cannot be ended now to the next recovery, which may be in this process. */
export function abandonOperation({ dir }: Operation): void {
  stopHeartbeat(dir);
  disown(dir);
}

export async function endOperation({ dir }: Pick<Operation, 'dir'>): Promise<void> {
  stopHeartbeat(dir);
  // The entry goes first: without the rest of the folder it would tell another story.
  fs.rmSync(path.join(dir, 'entry.json'), { force: true });
  await deleteFolder(dir);
}

export function operationDirs(repo: Repository): string[] {
  return namesIn(journalDir(repo)).map((name) => path.join(journalDir(repo), name));
}

/** `undefined` if the folder holds no entry, or a torn one. Throws on an entry from a later version. */
export function readOperation(repo: Repository, dir: string): Operation | undefined {
  const text = readIfAny(path.join(dir, 'entry.json'));
  let root: unknown;
  try {
    root = JSON.parse(text ?? '').root;
  } catch {
    return undefined;
  }
  const entry: Entry = JSON.parse(text ?? '', (_key, value: unknown) =>
    typeof value === 'string' && value.startsWith(`${root}/`) ? repo.root + value.slice(String(root).length) : value,
  );
  if (entry.version !== 1) throw new Error(`${dir} was written by a later version of hermes-worktrees`);
  return { dir, entry };
}

/** Moving a tree's registration here is its removal's point of no return. */
export function droppedRegistration({ dir }: Operation): string {
  return path.join(dir, 'registration');
}

/** Paths of the trees that are being made, or removed and could still come back. */
export function pathsInTransit(repo: Repository): Set<string> {
  const operations = operationDirs(repo).flatMap((dir) => readOperation(repo, dir) ?? []);
  const isInTransit = (one: Operation): boolean => !exists(droppedRegistration(one));
  return new Set(
    operations
      .filter(isInTransit)
      .flatMap(({ entry }) => (entry.op === 'build' || entry.op === 'remove' ? entry.path : [])),
  );
}
