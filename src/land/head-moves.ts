/** What an agent's `git switch` or `git reset` has done to its lane without meaning to, as the tree's reflog shows it. */
import path from 'node:path';
import { readIfAny } from '../base/files.js';
import { readSteps } from '../git/changes.js';
import { commitTree } from '../git/commits.js';
import { isAncestor, mergeBase, mergeCommits } from '../git/merges.js';
import { reachable } from '../git/objects.js';
import type { Repository } from '../git/repository.js';

export interface HeadMove {
  commit: string;
  subject: string;
}

/** Oldest first. */
export async function readHeadMoves({ git }: Repository, adminDir: string): Promise<HeadMove[]> {
  // Most lanes only commit, and then this saves a process. A reftable has no such file.
  const text = readIfAny(path.join(adminDir, 'logs', 'HEAD'));
  if (text !== undefined && !/\t(checkout: |reset: (?!moving to HEAD$))/m.test(text)) return [];
  const args = ['log', '--walk-reflogs', '--no-show-signature', '--format=%H %gs', '--ignore-missing', 'HEAD', '--'];
  return (await git.at(adminDir).lines(args)).toReversed().map((line) => {
    const at = line.indexOf(' ');
    return { commit: line.slice(0, at), subject: line.slice(at + 1) };
  });
}

/** The moves by which the lane came upon commits of `own` that it had neither made nor been `given`. */
export function switchesToOthersWork(
  moves: readonly HeadMove[],
  own: Parameters<typeof reachable>[0],
  given: readonly string[],
): HeadMove[] {
  return moves.filter(({ commit, subject }, at) => {
    if (at === 0 || !subject.startsWith('checkout: ') || !own.has(commit)) return false;
    return !reachable(own, [...given, ...moves.slice(0, at).map((move) => move.commit)]).has(commit);
  });
}

/**
 * `git reset --soft main`, the usual way to squash, leaves the files as they were. If trunk has moved on, the next commit
 * takes back all that it has gained. Gives the files in which `head` still lacks that.
 */
export async function filesTakenBack(
  repo: Repository,
  moves: readonly HeadMove[],
  { head, onto }: { head: string; onto: string },
): Promise<string[]> {
  const { git } = repo;
  const files = new Set<string>();
  for (const [at, { commit, subject }] of moves.entries()) {
    const before = moves[at - 1]?.commit;
    if (!before || before === commit || !subject.startsWith('reset: ')) continue;
    const [fork, gained] = await Promise.all([mergeBase(git, before, onto), mergeBase(git, commit, onto)]);
    if (!fork || !gained || (await isAncestor(git, gained, fork)) || !(await isAncestor(git, gained, head))) continue;
    const asIfOlder = await commitTree(repo, { tree: `${head}^{tree}`, parents: [fork], message: 'trial' });
    const [{ tree = '', conflicts = [] } = {}] = await mergeCommits(git, [[gained, asIfOlder]]);
    // A conflict may as well be a later edit of trunk's new lines.
    for (const { file } of await readSteps(git, head, tree)) if (!conflicts.includes(file)) files.add(file);
  }
  return [...files];
}
