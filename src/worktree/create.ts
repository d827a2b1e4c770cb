import path from 'node:path';
import { HermesError } from '../base/errors.js';
import { exists } from '../base/files.js';
import { firstFew, shellWord } from '../base/text.js';
import { branchHead, HEADS, isBranchName, readRefs } from '../git/refs.js';
import { branchesInUse } from '../git/registrations.js';
import type { Repository } from '../git/repository.js';
import { remotesOf, trackingRef } from '../git/trunk.js';
import { type Base, baseOf, defaultBase, describeLeftBehind, givenBase, pullRequestBase } from './base.js';
import { type BuiltTree, buildTree, type StagedTree, type StartingPoint } from './build.js';
import { copyIncluded } from './include.js';
import { autoName, BRANCH_PREFIX, checkName, safeName } from './names.js';
import { updateTreeRecord } from './tree-record.js';
import type { Workspace } from './workspace.js';

export interface TreeRequest {
  /** Defaults to `hermes-<8 hex>`, or to a name made from `branch` or `pr`. */
  name?: string;
  /** A commit, branch or tag to start a new branch from. Defaults to the remote's trunk. */
  base?: string;
  /** An existing branch to check out, local or on a remote. */
  branch?: string;
  /** A pull request whose head to start from. */
  pr?: number;
  signal?: AbortSignal;
}

export interface NewTree extends BuiltTree {
  base: Base;
}

/** Makes a tree, locked by this process, with its included files. On any failure nothing is left. */
export async function makeTree(workspace: Workspace, request: TreeRequest): Promise<NewTree> {
  const { repo, tell } = workspace;
  const { signal } = request;
  const name = chooseName(request);
  const target = path.join(repo.treesDir, name);
  if (exists(path.join(target, '.git'))) {
    throw new HermesError('exists', `The tree ${name} already exists, at ${target}.`, {
      hint: `Choose another name, work in it there, or run \`hermes worktree remove ${name}\`.`,
    });
  }
  const base = await chooseBase(workspace, request);
  const leftBehind = describeLeftBehind(repo, base).catch(() => undefined);
  let included: string[] = [];

  tell('progress', `Checking out ${name}`);
  const tree = await buildTree(workspace, {
    path: target,
    signal,
    choose: () =>
      request.branch === undefined
        ? startNewBranch(repo, BRANCH_PREFIX + name, base.commit)
        : startExistingBranch(repo, request.branch, base.commit),
    async fill(staged) {
      await checkOut(workspace, staged, signal);
      included = await copyIncluded(workspace, staged);
      const isOwn = request.branch === undefined;
      updateTreeRecord(staged.adminDir, { base: isOwn ? base.commit : undefined, included });
    },
  }).finally(() => tell('progress', ''));

  tell('info', `Created ${tree.path} on ${tree.branch}, from ${base.description}.`);
  if (included.length > 0) tell('info', `Copied ${firstFew(included)} from the main checkout.`);
  const missing = await leftBehind;
  if (missing) tell('info', missing);
  return { ...tree, base };
}

export async function checkOut({ repo, tell }: Workspace, { git }: StagedTree, signal?: AbortSignal): Promise<void> {
  await git.text(['read-tree', '--reset', '-u', '--no-recurse-submodules', 'HEAD'], { signal });
  if (repo.lfsMissing && (await git.text(['ls-files', '--', ':(attr:filter=lfs)']))) {
    tell('warning', 'git-lfs is configured but not installed, so LFS files are checked out as pointers.');
  }
}

function chooseName({ name, base, branch, pr }: TreeRequest): string {
  if ([base, branch, pr].filter((given) => given !== undefined).length > 1) {
    throw new HermesError('usage', 'Give only one of --base, --branch and --pr.');
  }
  if (pr !== undefined && !(Number.isSafeInteger(pr) && pr > 0)) {
    throw new HermesError('usage', `A pull request number is a whole number, 1 or more, not ${pr}.`);
  }
  const fromBranch = branch && safeName(branch.startsWith(BRANCH_PREFIX) ? branch.slice(BRANCH_PREFIX.length) : branch);
  const chosen = name ?? (fromBranch || (pr === undefined ? autoName() : `pr-${pr}`));
  checkName(chosen);
  return chosen;
}

async function chooseBase(workspace: Workspace, { base, branch, pr, signal }: TreeRequest): Promise<Base> {
  const { repo } = workspace;
  if (base !== undefined) return givenBase(repo, base);
  if (pr !== undefined) return pullRequestBase(workspace, pr, signal);
  if (branch === undefined) return defaultBase(workspace, signal);
  const choices = [HEADS + branch, ...remotesOf(repo).map((remote) => trackingRef(remote, branch))];
  const refs = isBranchName(branch) ? await readRefs(repo.git, ...choices) : undefined;
  for (const ref of choices) {
    const found = refs?.get(ref);
    if (found) return baseOf(ref.replace(/^refs\/\w+\//, ''), found.oid, 'branch');
  }
  throw new HermesError('not-found', `There is no branch "${branch}", here or on a remote. Nothing was created.`, {
    hint: 'Give its name without the remote, and fetch it first if it is new.',
  });
}

async function startNewBranch(repo: Repository, branch: string, head: string): Promise<StartingPoint> {
  if (await branchHead(repo.git, branch)) {
    throw new HermesError('exists', `The branch ${branch} already exists. Nothing was created.`, {
      hint: `Choose another name, or continue it with \`hermes worktree new --branch ${shellWord(branch)}\`.`,
    });
  }
  return { head, branch, createBranch: true };
}

async function startExistingBranch(repo: Repository, branch: string, remoteHead: string): Promise<StartingPoint> {
  const use = (await branchesInUse(repo)).get(branch);
  if (use) throw new HermesError('exists', `The branch ${branch} is ${use}. Nothing was created.`);
  const head = await branchHead(repo.git, branch);
  return { head: head ?? remoteHead, branch, createBranch: head === undefined };
}
