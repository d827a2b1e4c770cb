/** The files that hold the refs of a lane's view: how they are made, and how a change to them is noticed. */
import fs from 'node:fs';
import path from 'node:path';
import { exists, lstatIfAny, readIfAny, unlessMissing } from '../base/files.js';
import { hashOnce } from '../base/hash.js';
import { changeRefs, currentBranch, HEADS, type Ref } from '../git/refs.js';
import type { Repository } from '../git/repository.js';
import { type Git, linesOf } from '../git/run.js';
import { readLaneStash } from './kept-refs.js';
import { type Ledger, sharedAmong } from './publish-refs.js';
import { ownFolder, REF_STORES, viewOf } from './view-files.js';

export const usesReftable = ({ commonDir }: Repository): boolean => exists(path.join(commonDir, 'reftable'));

/** A line for each file that holds refs. Git replaces such a file to change it, so the line then changes. */
export function refFiles(gitDir: string): string[] {
  const describe = (name: string): string[] => {
    const stats = lstatIfAny(path.join(gitDir, name));
    if (!stats?.isDirectory())
      return stats ? [`${stats.isFile() ? `${stats.ino}:${stats.mtimeMs}:${stats.size}` : 'odd'} ${name}`] : [];
    return (unlessMissing(() => fs.readdirSync(path.join(gitDir, name))) ?? []).flatMap((one) =>
      describe(`${name}/${one}`),
    );
  };
  return ['refs', 'packed-refs', 'packed-refs.lock', 'reftable', 'logs/refs/stash'].flatMap(describe);
}

/** The view's files as they are now, if our `changes` are all that has happened to them since `before`. */
export function withOwnChanges(
  view: string,
  before: string[],
  changes: readonly { ref: string; to?: string }[],
): string[] {
  if (changes.length === 0) return before;
  const [after, ours] = [refFiles(view), new Set(changes.map(({ ref }) => ref))];
  const others = (files: string[]): string[] => files.filter((line) => !ours.has(nameIn(line)));
  const areOnlyOurs =
    stampOf(others(after)) === stampOf(others(before)) &&
    !after.some((line) => line.startsWith('odd ')) &&
    changes.every(({ ref, to }) => readIfAny(path.join(view, ref)) === `${to}\n`);
  return areOnlyOurs ? after : before;
}

export const nameIn = (line: string): string => line.slice(line.indexOf(' ') + 1);

export const stampOf = (files: readonly string[]): string => hashOnce('sha1', Buffer.from(files.join('\n')));

/** Replaces the view's refs with the repository's. `git` works on the view. */
export async function createRefStore(
  repo: Repository,
  adminDir: string,
  git: Git,
  { refs, own }: { refs: ReadonlyMap<string, Ref>; own: readonly string[] },
): Promise<Omit<Ledger, 'own'>> {
  const [view, control, base] = [viewOf(adminDir), ownFolder(adminDir, 'control'), sharedAmong(refs)];
  const isReftable = usesReftable(repo);
  for (const place of [control, ...REF_STORES.map((name) => path.join(view, name))])
    fs.rmSync(place, { recursive: true, force: true });
  for (const folder of [control, `${view}/refs`, `${view}/logs`]) fs.mkdirSync(folder);
  for (const name of REF_STORES) fs.symlinkSync(`../git/${name}`, path.join(control, name));
  fs.writeFileSync(path.join(control, 'HEAD'), 'ref: refs/heads/none\n');
  const extensions = `objectFormat = ${repo.objectFormat}\n${isReftable ? 'refStorage = reftable\n' : ''}`;
  fs.writeFileSync(
    `${control}/config`,
    `[core]\nrepositoryFormatVersion = 1\nbare = true\n[extensions]\n${extensions}`,
  );
  const symbolic = [...refs].flatMap(([ref, { target }]) => (target ? [[ref, target] as const] : []));
  if (isReftable) {
    fs.mkdirSync(`${view}/reftable`);
    fs.writeFileSync(`${view}/reftable/tables.list`, '');
    await changeRefs(
      git,
      [...base].map(([create, oid]) => ({ create, oid })),
    );
    // Git refuses a branch that another worktree is on only if it can see that.
    const main = await currentBranch(repo.git.at(repo.commonDir));
    for (const pair of [...symbolic, ['HEAD', HEADS + (main ?? 'none')]]) await git.text(['symbolic-ref', ...pair]);
  } else {
    // A file for each of many thousand refs would take seconds. The lane's own are not packed: if the file of one
    // were deleted, its first value would show again, and pass for a reset.
    const packed = [...base].filter(([ref]) => !own.includes(ref));
    fs.writeFileSync(`${view}/packed-refs`, linesOf(packed.map(([ref, oid]) => `${oid} ${ref}`)));
    const loose = [...base].filter(([ref]) => own.includes(ref));
    for (const [ref, value] of [...loose, ...symbolic.map(([ref, target]) => [ref, `ref: ${target}`] as const)]) {
      fs.mkdirSync(path.dirname(path.join(view, ref)), { recursive: true });
      fs.writeFileSync(path.join(view, ref), `${value}\n`);
    }
  }
  const hasStash = [...refs.keys()].some((ref) => ref.startsWith('refs/hermes/stash/'));
  const stash = hasStash ? await readLaneStash(repo, adminDir) : [];
  for (const [oid, subject] of stash.toReversed())
    await git.text(['update-ref', '--create-reflog', '-m', subject || 'stash', 'refs/stash', oid]);
  return { base: Object.fromEntries(base), stash: stash.map(([oid]) => oid), tags: [] };
}
