import { refLockFiles, runLocking } from './lock-files.js';
import { DURABLE, type Git, linesOf } from './run.js';

export const HEADS = 'refs/heads/';

export interface Ref {
  oid: string;
  /** The ref that a symbolic ref points at. */
  target?: string;
}

export async function readRefs(git: Git, ...prefixes: string[]): Promise<Map<string, Ref>> {
  const lines = await git.lines(['for-each-ref', '--format=%(refname) %(objectname) %(symref)', ...prefixes]);
  return new Map(
    lines.map((line) => {
      const [name = '', oid = '', target] = line.split(' ');
      return [name, { oid, target: target || undefined }];
    }),
  );
}

export async function resolveCommit(git: Git, revision: string): Promise<string | undefined> {
  const args = ['rev-parse', '--verify', '--quiet', '--end-of-options', `${revision}^{commit}`];
  return (await git.line(args, { allow: [1] })) || undefined;
}

export async function branchHead(git: Git, branch: string): Promise<string | undefined> {
  return (await readRefs(git, HEADS + branch)).get(HEADS + branch)?.oid;
}

export async function currentBranch(git: Git): Promise<string | null> {
  return branchOf(await git.line(['symbolic-ref', '--quiet', 'HEAD'], { allow: [1] }));
}

export function branchOf(ref: string): string | null {
  return ref.startsWith(HEADS) ? ref.slice(HEADS.length) : null;
}

/** Git's rules for a branch name, so that a name from a user or an archive can never read as an option or a range. */
export function isBranchName(name: string): boolean {
  return name !== '' && !/^(-|@$|HEAD$)|(^|\/)(\.|\/|$)|\.\.|\.lock(\/|$)|\.$|@\{|[\p{Cc} ~^:?*[\\]/u.test(name);
}

export type RefChange =
  | { create: string; oid: string }
  | { set: string; oid: string }
  | { move: string; from: string; oid: string }
  | { delete: string; oid?: string };

function commandFor(change: RefChange): [verb: string, ref: string, ...oids: string[]] {
  if ('move' in change) return ['update', change.move, change.oid, change.from];
  if ('set' in change) return ['update', change.set, change.oid];
  return 'create' in change
    ? ['create', change.create, change.oid]
    : ['delete', change.delete, ...(change.oid ? [change.oid] : [])];
}

/** All of the changes or none. A ref is created only if it does not exist, and moved or deleted only if it is as expected. */
export async function changeRefs(git: Git, changes: readonly RefChange[]): Promise<void> {
  if (changes.length === 0) return;
  const commands = changes.map((change) => commandFor(change).join(' '));
  const refs = changes.map((change) => commandFor(change)[1]);
  const lockFiles = refLockFiles(refs, { deleting: changes.some((change) => 'delete' in change) });
  // Without `commit`, git would apply whatever part of the list had reached it when we were killed.
  await runLocking(git, lockFiles, ['update-ref', '--no-deref', '-m', 'hermes', '--stdin'], {
    input: linesOf(['start', ...commands, 'commit']),
    config: [...DURABLE, 'core.filesRefLockTimeout=2000', 'core.packedRefsTimeout=10000', 'reftable.lockTimeout=10000'],
  });
}

export function shortOid(oid: string): string {
  return oid.slice(0, 7);
}
