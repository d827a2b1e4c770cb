/** State that lives in a git directory, and would go with it. */
import fs from 'node:fs';
import path from 'node:path';
import { exists, namesIn, unlessMissing } from '../base/files.js';
import { lookUp } from '../git/objects.js';
import { type Ref, readRefs } from '../git/refs.js';
import { type Git, linesOf } from '../git/run.js';

const OPERATIONS: readonly [marker: string, operation: string][] = [
  ['rebase-apply/applying', 'git am'],
  ['rebase-apply', 'a rebase'],
  ['rebase-merge', 'a rebase'],
  ['MERGE_HEAD', 'a merge'],
  ['MERGE_AUTOSTASH', 'a merge'],
  ['CHERRY_PICK_HEAD', 'a cherry-pick'],
  ['REVERT_HEAD', 'a revert'],
  ['sequencer', 'a cherry-pick or revert'],
  ['BISECT_START', 'a bisect'],
  ['BISECT_LOG', 'a bisect'],
  ['NOTES_MERGE_PARTIAL', 'a notes merge'],
];

const usesReftable = (gitDir: string): boolean => exists(path.join(gitDir, 'reftable'));

export async function operationUnderWay(git: Git, gitDir: string): Promise<string | undefined> {
  const onDisk = OPERATIONS.find(([marker]) => exists(path.join(gitDir, marker)));
  if (onDisk || !usesReftable(gitDir)) return onDisk?.[1];
  // With reftable some markers are refs, not files. A branch of the same name only makes this more careful.
  const markers = OPERATIONS.filter(([marker]) => /_(HEAD|AUTOSTASH|PARTIAL)$/.test(marker));
  const found = await lookUp(
    git,
    markers.map(([marker]) => marker),
  );
  return markers.find((_, at) => found[at])?.[1];
}

/** The refs of this worktree alone. */
export async function privateRefs(git: Git, gitDir: string): Promise<Map<string, Ref>> {
  const refs = path.join(gitDir, 'refs');
  const files = exists(refs) ? unlessMissing(() => fs.readdirSync(refs, { recursive: true, withFileTypes: true })) : [];
  if (!usesReftable(gitDir) && !files?.some((entry) => !entry.isDirectory())) return new Map();
  return readRefs(git, 'refs/worktree/', 'refs/bisect/', 'refs/rewritten/');
}

/** One of them that holds something which no branch or tag does. */
export async function privateRefWithWork(git: Git, gitDir: string, head: string): Promise<string | undefined> {
  for (const [name, { oid }] of await privateRefs(git, gitDir)) {
    const [commit] = await lookUp(git, [`${oid}^{commit}`]);
    if (commit !== oid) return name;
    if (
      await git.line(['rev-list', '-1', '--stdin', '--not', '--branches', '--tags'], {
        input: linesOf([oid, `^${head}`]),
      })
    ) {
      return name;
    }
  }
  return undefined;
}

/** The repositories of submodules, nested ones too, whether or not they are checked out. */
export function submoduleRepositories(gitDir: string): string[] {
  const below = (dir: string): string[] =>
    exists(path.join(dir, 'objects')) && exists(path.join(dir, 'HEAD'))
      ? [dir, ...submoduleRepositories(dir)]
      : namesIn(dir).flatMap((name) => below(path.join(dir, name)));
  return below(path.join(gitDir, 'modules'));
}
