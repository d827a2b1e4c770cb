/** Merges that touch no checkout. */
import { type Git, type GitOptions, linesOf } from './run.js';

export interface Merged {
  tree: string;
  /** `undefined` if the merge is clean. Some conflicts, as over a renamed folder, may name no file. */
  conflicts?: string[];
}

/** Merges each pair of commits, in one process. Throws if any pair has no common history. */
export async function mergeCommits(
  git: Git,
  pairs: readonly (readonly [string, string])[],
  options: GitOptions = {},
): Promise<Merged[]> {
  if (pairs.length === 0) return [];
  const args = ['merge-tree', '--write-tree', '--stdin', '--name-only', '--no-messages'];
  const output = await git.text(args, { ...options, input: linesOf(pairs.map((pair) => pair.join(' '))) });
  const records = output.split('\0\0').slice(0, -1);
  if (records.length !== pairs.length)
    throw new Error(`git merge-tree answered ${records.length} of ${pairs.length} questions`);
  return records.map((record) => {
    const [status, tree = '', ...files] = record.split('\0');
    if (status !== '0' && status !== '1') throw new Error(`git merge-tree printed something unexpected: ${record}`);
    // A file that a folder has displaced is named after its commit.
    return status === '1'
      ? { tree }
      : { tree, conflicts: [...new Set(files.map((file) => file.replace(/~[0-9a-f]{40,64}$/, '')))] };
  });
}

/** `undefined` if they share no history that this clone has. */
export async function mergeBase(git: Git, one: string, other: string): Promise<string | undefined> {
  return (await git.line(['merge-base', one, other], { allow: [1] })) || undefined;
}

export async function isAncestor(git: Git, older: string, newer: string): Promise<boolean> {
  return older === newer || (await mergeBase(git, older, newer)) === older;
}

/** For commits that this clone may lack. The answer is then no. */
export function isKnownAncestor(git: Git, older: string, newer: string): Promise<boolean> {
  return isAncestor(git, older, newer).catch(() => false);
}
