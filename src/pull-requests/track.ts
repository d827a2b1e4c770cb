/** Lets the tree of `worktree new --pr` pull from the pull request's branch, and push to it. */
import fs from 'node:fs';
import path from 'node:path';
import { baseRemoteOf, findForge, isRepoName, siteOf } from '../forge/locate.js';
import { runLocking } from '../git/lock-files.js';
import { HEADS, isBranchName } from '../git/refs.js';
import type { Registration } from '../git/registrations.js';
import { NETWORK } from '../git/remote.js';
import { remotesOf } from '../git/trunk.js';
import { fetchBranches } from '../publish/destination.js';
import { type TreeRecord, updateTreeRecord } from '../worktree/tree-record.js';
import { type Workspace, withLock } from '../worktree/workspace.js';

type Source = Pick<NonNullable<TreeRecord['pull']>, 'remote' | 'branch'> & Pick<TreeRecord, 'pull'>;

/** A fork that is no remote here is reached as the base is, by the same URL with another repository. */
async function askForge(workspace: Workspace, base: string, number: number): Promise<Source | undefined> {
  const [{ repo }, forge] = [workspace, await findForge(workspace)];
  const found = await forge?.pullRequest(number);
  const { branch = '', repo: from = '' } = found?.head ?? {};
  if (!forge || !found || !isRepoName(from)) return undefined;
  const urlOf = (name: string): string => repo.config.get(`remote.${name}.url`) ?? '';
  const isFork = from.toLowerCase() !== forge.address.repo.toLowerCase();
  const named = isFork
    ? remotesOf(repo).find((name) => siteOf(urlOf(name))?.repo.toLowerCase() === from.toLowerCase())
    : base;
  const remote = named ?? urlOf(base).replace(/[\w.-]+\/[\w.-]+?(\.git)?\/*$/, `${from}$1`);
  return isBranchName(branch)
    ? { remote, branch, pull: { number, url: found.url, base: found.base, remote, branch } }
    : undefined;
}

/** With no forge to ask, the one branch of the remote that is at its head. */
async function askGit({ repo }: Workspace, remote: string, head: string): Promise<Source | undefined> {
  const lines = await repo.git.lines(['ls-remote', '--heads', '--', remote], NETWORK);
  const [branch, other] = lines.flatMap((line) => (line.startsWith(head) ? (line.split(`\t${HEADS}`)[1] ?? []) : []));
  return branch && !other ? { remote, branch } : undefined;
}

export async function trackPullRequest(
  workspace: Workspace,
  tree: Pick<Registration, 'adminDir' | 'branch' | 'head'>,
  number: number,
): Promise<void> {
  const [{ repo, tell }, base] = [workspace, baseRemoteOf(workspace.repo) ?? ''];
  const source =
    (await askForge(workspace, base, number).catch(() => undefined)) ??
    (await askGit(workspace, base, tree.head ?? ''));
  const isThere =
    source && (await fetchBranches(repo, source.remote, [source.branch]).catch(() => undefined))?.has(source.branch);
  // Git pushes to a branch of another name only with this setting, which must not hold for the user's other branches.
  const setting = path.join(repo.stateDir, 'push-upstream.config');
  const pattern = tree.branch === `${repo.branchPrefix}pr-${number}` ? `${repo.branchPrefix}pr-*` : tree.branch;
  const values = isThere
    ? { remote: source.remote, pushRemote: source.remote, merge: HEADS + source.branch }
    : { remote: base, merge: `refs/pull/${number}/head` };
  const entries = Object.entries(values).map(([key, value]) => [`branch.${tree.branch}.${key}`, value]);
  if (isThere) {
    fs.writeFileSync(setting, '[push]\n\tdefault = upstream\n');
    entries.push([`includeIf.onbranch:${pattern}.path`, path.relative(repo.commonDir, setting)]);
    if (source.pull) updateTreeRecord(tree.adminDir, { pull: source.pull });
  }
  await withLock(repo, 'registry', async () => {
    for (const entry of entries) await runLocking(repo.git, ['config.lock'], ['config', '--local', '--', ...entry]);
  });
  tell(
    'info',
    isThere
      ? `\`git pull\` and \`git push\` there go to the pull request's branch, ${source.branch}.`
      : '`git pull` there follows the pull request. Its branch was not found, so `git push` does not.',
  );
}
