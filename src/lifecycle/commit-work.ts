/** Commits what was left uncommitted in a lane's tree. None of the user's commit hooks run, unless the caller makes the commit itself. */

import { firstFew } from '../base/text.js';
import { asUser } from '../git/commits.js';
import { clearTreeLocks, GIT_WAIT_MS } from '../git/lock-files.js';
import { isAncestor } from '../git/merges.js';
import { branchHead, changeRefs, HEADS } from '../git/refs.js';
import { treeGit } from '../git/registrations.js';
import { type Git, linesOf } from '../git/run.js';
import { readFullStatus, readTree } from '../git/status.js';
import { findTrunk } from '../git/trunk.js';
import { operationUnderWay } from '../inspect/git-state.js';
import { secretsIn } from '../worktree/tree-record.js';
import type { Workspace } from '../worktree/workspace.js';
import type { LaneTree } from './leave.js';

export interface Committing {
  branch: string;
  message: string;
  /** A merge that we began is under way, and the caller has seen its conflicts resolved. */
  merging?: boolean;
  /** Further paths under which no new file is committed. */
  keptOut?: readonly string[];
  /** New files that are nobody's work, and are left out without a word. */
  isLeftover?(file: string): boolean;
  /** Commits what is staged, in place of our own git. */
  commitStaged?(): Promise<void>;
}

/** Gives the branch's head, and whether anything stays uncommitted. Throws, leaving all as it is, if the tree is in no state to be committed. */
export async function commitWork(
  { repo, repoSettings, tell }: Workspace,
  tree: LaneTree,
  { branch, message, merging, keptOut = [], isLeftover, commitStaged }: Committing,
): Promise<{ head: string; isClean: boolean }> {
  const git = treeGit(repo, tree);
  if (!branch.startsWith(repo.branchPrefix) && branch === (await findTrunk(repo, repoSettings?.trunk))?.branch)
    throw new Error(`the tree is on ${branch}, which only a landing may move`);
  await clearTreeLocks(repo.commonDir, { ...tree, branch }, GIT_WAIT_MS);
  const [state, operation] = await Promise.all([readFullStatus(git), operationUnderWay(git, tree.adminDir)]);
  const isOurMerge = merging && operation === 'a merge';
  if (operation && !isOurMerge) throw new Error(`${operation} was left under way`);
  if (state.conflicted.length > 0 && !isOurMerge)
    throw new Error(`conflicts were left in ${firstFew(state.conflicted)}`);
  if (state.branch !== branch) await returnToBranch(git, branch, state.head);

  const mayBeSecret = secretsIn(tree.adminDir, keptOut);
  const suspect = state.added.filter(mayBeSecret);
  const fromTrunk = isOurMerge && suspect.length > 0 ? await readTree(git, 'MERGE_HEAD') : undefined;
  const staged = suspect.filter((file) => !fromTrunk?.has(file));
  if (staged.length > 0)
    await git.text(['update-index', '--force-remove', '-z', '--stdin'], { input: linesOf(staged, '\0') });
  // One that was staged by force is ignored again now, and `git add` refuses to hear its name.
  const { changed, untracked } = staged.length > 0 ? await readFullStatus(git) : state;
  const refused = untracked.filter((file) => file.endsWith('/') || mayBeSecret(file));
  const leftOut = [...new Set([...refused, ...untracked.filter((file) => isLeftover?.(file))])];
  const isClean = leftOut.length + state.editedSubmodules.length === 0;
  const named = [...new Set([...staged, ...refused])];
  if (named.length > 0)
    tell('warning', `${tree.name}: not committed, as it may be secret or is a repository: ${firstFew(named)}.`);
  if (state.editedSubmodules.length > 0)
    tell(
      'warning',
      `${tree.name}: edits in the submodule ${firstFew(state.editedSubmodules)} are not committed, and stay in the tree.`,
    );
  if (changed + untracked.length === leftOut.length && !isOurMerge) return { head: state.head, isClean };
  const input = linesOf(['.', ...leftOut.map((file) => `:(exclude,literal)${file}`)], '\0');
  await git.text(['add', '--all', '--sparse', '--pathspec-from-file=-', '--pathspec-file-nul'], { input });
  // It exits with 1 if the changes came to nothing, as when a file was staged and then put back.
  const commit = ['commit', '--quiet', '--cleanup=whitespace', '--file=-'];
  const hasStaged = async (): Promise<boolean> =>
    (await git.text(['diff-index', '--cached', '--name-only', 'HEAD', '--'])) !== '';
  if (commitStaged && (isOurMerge || (await hasStaged()))) await commitStaged();
  else await git.text(commit, { ...asUser(repo), input: message.replaceAll('\0', ''), allow: [1] });
  const head = await git.line(['rev-parse', '--verify', 'HEAD']);
  if (head === state.head && (await hasStaged())) throw new Error('git commit failed');
  return { head, isClean };
}

/** Agents like to make a branch of their own. If the work there builds on the lane's, the lane's branch takes it. */
async function returnToBranch(git: Git, branch: string, head: string): Promise<void> {
  const from = await branchHead(git, branch);
  if (!/^[0-9a-f]+$/.test(head) || (from && !(await isAncestor(git, from, head))))
    throw new Error(`the tree was left off its branch, ${branch}`);
  await changeRefs(git, [from ? { move: HEADS + branch, from, oid: head } : { create: HEADS + branch, oid: head }]);
  await git.text(['symbolic-ref', 'HEAD', HEADS + branch]);
}

/** A commit's subject or a pull request's title. */
export function subjectOf(text: string): string {
  const characters = [
    ...(
      text
        .trim()
        .slice(0, 400)
        .split(/[\r\n]/, 1)[0] ?? ''
    ).replace(/[\s\p{Cc}]+/gu, ' '),
  ];
  return characters.length > 72 ? `${characters.slice(0, 71).join('').trimEnd()}…` : characters.join('');
}
