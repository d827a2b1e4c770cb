/** The scripts by which a checkout is read and changed. The same ones run here and on the other host. */
import { HermesError } from '../../base/errors.js';
import { shellWord } from '../../base/text.js';
import { branchOf, isBranchName } from '../../git/refs.js';
import type { Copy } from '../publish-refs.js';

/** All but its ignored files. */
export interface Checkout {
  /** Trees. The index lacks the paths in conflict. */
  files: string;
  index: string;
  /** The full name of a branch, or a commit. */
  head: string;
  /** The lines of `git ls-files --unmerged`. */
  unmerged: string[];
  /** During a merge: the other commit, and the blob of its message. */
  merge: string[];
}

export interface Report extends Pick<Copy, 'stash'> {
  checkout: Checkout;
  refs: Record<string, string>;
}

/** It exits with this if a file that it should change has been changed meanwhile. */
export const CLASH = 45;

export const enter = (folder: string): string => `cd ${shellWord(folder)}
export GIT_LFS_SKIP_SMUDGE=1 GIT_CEILING_DIRECTORIES="\${PWD%/*}"
git() { command git -c core.hooksPath=/dev/null -c core.fsmonitor=false -c core.quotePath=true -c gc.auto=0 "$@"; }
dir=$(git rev-parse --absolute-git-dir); draft=$dir/hermes-$$.tmp; trap 'rm -f "$draft"' EXIT
drafting() { (export GIT_INDEX_FILE="$draft"; git "$@"); }
redraft() { rm -f "$draft"; [ ! -f "$dir/index" ] || cp -p "$dir/index" "$draft"; }
add_all() { drafting add --all --ignore-errors 2> /dev/null || [ $? = 1 ]; }`;

export const READ_CHECKOUT = `redraft; unmerged=$(git ls-files --unmerged)
if [ -n "$unmerged" ]; then
  printf '%s\\n' "$unmerged" | while IFS= read -r line; do printf 'unmerged %s\\n' "$line"; done
  printf '%s\\n' "$unmerged" | cut -f 2 | drafting update-index --force-remove --stdin
fi
printf 'index '; drafting write-tree
[ -z "$unmerged" ] || redraft
add_all; printf 'files '; drafting write-tree
printf 'head '; git symbolic-ref --quiet HEAD || git rev-parse HEAD
if [ -f "$dir/MERGE_HEAD" ]; then
  printf 'merge '; git rev-parse MERGE_HEAD; printf 'merge '; { cat "$dir/MERGE_MSG" || :; } | git hash-object -w --stdin
fi`;

export const READ_REFS = `git for-each-ref --format='%(if)%(symref)%(then)%(else)ref %(objectname) %(refname)%(end)' refs/heads refs/remotes refs/tags
if git show-ref --quiet --verify refs/stash; then git log --walk-reflogs --no-show-signature --format='stash %H' refs/stash --; fi`;

const OID = /^[0-9a-f]{40}([0-9a-f]{24})?$/;

/** Nothing that the other host says is used unless it has the right form. */
export function parseReport(text: string): Report {
  const lines = text.split('\n');
  const all = (key: string): string[] =>
    lines.flatMap((line) => (line.startsWith(`${key} `) ? line.slice(key.length + 1) : []));
  const [[files = ''], [index = ''], [head = '']] = [all('files'), all('index'), all('head')];
  const checkout = { files, index, head, unmerged: all('unmerged'), merge: all('merge') };
  const refs = all('ref').map((line) => line.split(' ').reverse() as [string, string]);
  const report = { checkout, refs: Object.fromEntries(refs), stash: all('stash') };
  const isSound =
    objectsOf(report).every((oid) => OID.test(oid)) && refs.every(([ref]) => /^refs\//.test(ref) && isBranchName(ref));
  if (!isSound || !(OID.test(head) || isBranchName(head)))
    throw new HermesError('failed', "The other host's git gave an answer that cannot be read.");
  return report;
}

export function objectsOf({ checkout: { files, index, head, unmerged, merge }, refs, stash }: Report): string[] {
  const blobs = unmerged.filter((line) => !line.startsWith('160000')).map((line) => line.split(' ')[1] ?? '');
  return [files, index, ...(branchOf(head) ? [] : [head]), ...blobs, ...merge, ...Object.values(refs), ...stash];
}

const input = (lines: readonly string[]): string => `printf '%s\\n' ${shellWord(lines.join('\n'))}`;

export const feeding = (lines: readonly string[], command: string): string =>
  lines.length > 0 ? `${input(lines)} | ${command}` : ':';

/** Files that the change does not touch stay as they are. One that is in its way, even an ignored one, is a clash. */
export function moveFiles(from: string, to: string): string {
  if (from === to) return ':';
  return `redraft; add_all
git diff-tree -r --name-only --diff-filter=A --ignore-submodules ${from} ${to} | drafting update-index --add --remove --stdin 2> /dev/null || :
drafting read-tree -m -u ${from} ${to} || exit ${CLASH}`;
}

/** Prints the tree `theirs`, with all that differs between `base` and `ours` as it is in `base`. */
export const withoutOurPaths = (base: string, ours: string, theirs: string): string =>
  `rm -f "$draft"; drafting read-tree --no-sparse-checkout ${theirs}
git diff-tree -r ${ours} ${base} | cut -d ' ' -f 2,4- | sed 's/ [A-Z]\t/\t/' | drafting update-index --index-info
drafting write-tree`;

export const stagingOf = ({ index, unmerged, merge }: Checkout): string => JSON.stringify([index, unmerged, merge]);

export function setStaging({ index, unmerged, merge: [other, message] }: Checkout): string {
  const merging = `echo ${other} > "$dir/MERGE_HEAD"; git cat-file blob ${message} > "$dir/MERGE_MSG"`;
  return `git reset --quiet ${index} -- .
${feeding(unmerged, 'git update-index --index-info')}
${other ? merging : 'rm -f "$dir/MERGE_HEAD" "$dir/MERGE_MSG" "$dir/MERGE_MODE"'}`;
}

export const setHead = (head: string): string =>
  branchOf(head) ? `git symbolic-ref HEAD ${shellWord(head)}` : `git update-ref --no-deref HEAD ${head}`;
