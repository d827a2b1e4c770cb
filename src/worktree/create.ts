/** Makes a tree: settles its name, base and branch, and then takes a spare or checks one out. */

import os from 'node:os';
import path from 'node:path';
import { HermesError } from '../base/errors.js';
import { createAtomically, exists } from '../base/files.js';
import { allSettled } from '../base/tasks.js';
import { duration, firstFew, shellWord } from '../base/text.js';
import { branchHead, HEADS, isBranchName, readRefs } from '../git/refs.js';
import { branchesInUse } from '../git/registrations.js';
import { fetchRef, NETWORK } from '../git/remote.js';
import type { Repository } from '../git/repository.js';
import { treePath } from '../git/trees-dirs.js';
import { remotesOf, trackingRef } from '../git/trunk.js';
import { fire } from '../hooks/fire.js';
import { type Base, baseOf, defaultBase, describeLeftBehind, givenBase, pullRequestBase } from './base.js';
import { type BuiltTree, buildTree, type StagedTree, type StartingPoint } from './build.js';
import { type ClaimedTree, claimSpare, type Naming } from './claim.js';
import { linkFilterKeys } from './filter-keys.js';
import { copyIncluded, findIncluded } from './include.js';
import { autoName, checkName, safeName } from './names.js';
import { noteNesting } from './nesting.js';
import { findSpares } from './spares.js';
import { checkCone, isInCone, setCone } from './sparse.js';
import { type Supplied, supplyTree } from './supply.js';
import { newTreeId, readTreeRecord, updateTreeRecord } from './tree-record.js';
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
  /** Check out only these folders, named from the top of the repository, and the files in the folders above them. */
  sparse?: readonly string[];
  signal?: AbortSignal;
}

export interface NewTree extends BuiltTree {
  base: Base;
  /** If it was a spare. */
  spare?: ClaimedTree['spare'];
  /** If it was checked out just now. */
  supplied?: Supplied;
  /** Settles once the user has been told what they have that it lacks. */
  told?: Promise<void>;
}

const SLOW_CHECKOUT_MS = 2000;

/**
 * Makes a tree, or takes a spare, locked by this process and with what the main checkout can give it. On any failure
 * nothing is left. With `createBranch`, a `branch` that is nowhere to be found is made.
 */
export async function makeTree(
  workspace: Workspace,
  asked: TreeRequest & { createBranch?: boolean; carry?: boolean },
  useSpares = true,
): Promise<NewTree> {
  const { repo, tell } = workspace;
  const newBranch =
    asked.createBranch && asked.branch !== undefined && !(await fetchBranch(repo, asked.branch, asked.signal))
      ? asked.branch
      : undefined;
  if (newBranch !== undefined && !isBranchName(newBranch))
    throw new HermesError('usage', `"${newBranch}" cannot name a branch. Nothing was created.`);
  const name = chooseName(repo, newBranch ? { ...asked, base: undefined } : asked);
  const request = newBranch ? { ...asked, branch: undefined } : asked;
  const target = treePath(repo, name);
  if (exists(path.join(target, '.git'))) {
    throw new HermesError('exists', `The tree ${name} already exists, at ${target}.`, {
      hint: `Choose another name, work in it there, or run \`hermes worktree remove ${name}\`.`,
    });
  }
  const base = await chooseBase(workspace, request);
  const cone = request.sparse?.length ? await checkCone(repo, base.commit, request.sparse) : undefined;

  const anyWillDo = useSpares && [asked.name, asked.branch, asked.pr, cone].every((given) => given === undefined);
  // Something will work in it at once. A tree that is only asked for by name gets a checkout of its own.
  const mayRename =
    useSpares &&
    asked.createBranch &&
    asked.name &&
    [asked.branch, asked.pr, cone].every((given) => given === undefined);
  const isFree =
    mayRename &&
    findSpares(repo).length > 0 &&
    !exists(target) &&
    !(await branchHead(repo.git, repo.branchPrefix + name));
  const spare =
    anyWillDo || isFree ? await claimSpare(workspace, base, isFree ? { name, id: newTreeId() } : undefined) : undefined;
  const leftBehind = asked.carry ? Promise.resolve(undefined) : describeLeftBehind(repo, base).catch(() => undefined);
  const began = Date.now();
  const tree =
    spare ??
    (await checkOutTree(workspace, { ...request, name, base, cone, newBranch, keepsBranch: asked.createBranch }));
  if (spare) announceTree(workspace, spare);
  const took = Date.now() - began;

  tell('info', `${spare ? 'Took the spare' : 'Created'} ${tree.path} on ${tree.branch}, from ${base.description}.`);
  const { included = [] } = readTreeRecord(tree.adminDir);
  if (!spare && included.length > 0) tell('info', `Copied ${firstFew(included)} from the main checkout.`);
  const told = leftBehind.then((missing) => (missing ? tell('info', missing) : undefined));
  // In a large repository that look at the user's checkout would take as long as all the rest of taking a spare.
  if (!spare) await told;
  if (anyWillDo && took > SLOW_CHECKOUT_MS) hintAtSpares(workspace, took);
  return { ...tree, base, told };
}

/** For a lane whose name and base are settled: a spare under that name, or else a new checkout. */
export async function makeNamedTree(
  workspace: Workspace,
  { base, sparse, signal, ...naming }: Naming & Pick<TreeRequest, 'sparse' | 'signal'> & { base: Base },
  useSpares: boolean,
): Promise<NewTree> {
  const cone = sparse?.length ? await checkCone(workspace.repo, base.commit, sparse) : undefined;
  const spare = useSpares && !cone ? await claimSpare(workspace, base, naming) : undefined;
  if (!spare) return checkOutTree(workspace, { ...naming, base, cone, signal });
  announceTree(workspace, spare);
  workspace.tell('info', 'Took a spare.');
  return { ...spare, base };
}

interface Order extends Pick<TreeRequest, 'branch' | 'signal'> {
  name: string;
  id?: string;
  base: Base;
  borrowed?: boolean;
  /** The name of its new branch, if not the usual one. */
  newBranch?: string;
  /** A `branch` that was there before stays when the tree goes. */
  keepsBranch?: boolean;
  cone?: readonly string[];
  /** Hooks hear of a spare only when it is taken. */
  isSpare?: boolean;
}

export async function checkOutTree(
  workspace: Workspace,
  {
    name,
    id = newTreeId(),
    base,
    borrowed,
    branch,
    newBranch = workspace.repo.branchPrefix + name,
    keepsBranch,
    cone,
    signal,
    isSpare,
  }: Order,
): Promise<NewTree> {
  const { repo, tell } = workspace;
  tell('progress', `Checking out ${name}`);
  const finalPath = treePath(repo, name);
  let supplied: Supplied | undefined;
  let nesting: Promise<void> | undefined;
  const tree = await buildTree(workspace, {
    path: finalPath,
    signal,
    choose: () =>
      branch === undefined
        ? startNewBranch(repo, newBranch, base.commit)
        : startExistingBranch(repo, branch, base.commit),
    async fill(staged) {
      nesting = noteNesting(workspace);
      if (cone) await setCone(repo, staged, cone);
      const [found] = await allSettled([findIncluded(workspace), checkOut(workspace, staged, signal)]);
      const included = await copyIncluded(
        workspace,
        staged,
        found.filter((one) => !cone || isInCone(cone, one)),
      );
      const start = branch === undefined ? { base: base.commit, borrowed } : { keeps_branch: keepsBranch };
      updateTreeRecord(staged.adminDir, { id, ...start, included });
      supplied = await supplyTree(workspace, { ...staged, finalPath }, { signal });
    },
  })
    .catch(async (error: unknown) => {
      throw (branch === undefined && (await branchInTheWay(repo, newBranch))) || error;
    })
    .finally(() => tell('progress', ''));
  if (!isSpare) announceTree(workspace, tree);
  await nesting;
  return { ...tree, base, supplied };
}

/** Git cannot have both a branch `a` and a branch `a/b`. */
async function branchInTheWay(repo: Repository, branch: string): Promise<HermesError | undefined> {
  const heads = await readRefs(repo.git, HEADS + branch.split('/')[0]).catch(() => undefined);
  const names = [...(heads?.keys() ?? [])].map((ref) => ref.slice(HEADS.length));
  const other = names.find((one) => branch.startsWith(`${one}/`) || one.startsWith(`${branch}/`));
  if (!other) return undefined;
  const way = branch.startsWith(repo.branchPrefix)
    ? 'set another branch_prefix in .hermes/worktrees.yaml'
    : 'choose another name';
  return new HermesError(
    'exists',
    `Git cannot make the branch ${branch}, because there is a branch ${other}. Nothing was created.`,
    {
      hint: `Rename that with \`git branch -m ${shellWord(other)} NAME\`, or ${way}.`,
    },
  );
}

export function announceTree(workspace: Workspace, { name, path, branch, head }: BuiltTree, restored = false): void {
  fire(workspace, 'worktree:create', { repo: workspace.repo.root, name, path, branch, head, restored });
}

/** Once for each repository. */
function hintAtSpares({ repo, settings, tell }: Workspace, tookMs: number): void {
  try {
    if (settings.worktrees.spares > 0 || !createAtomically(path.join(repo.stateDir, 'hinted-spares'), '')) return;
  } catch {
    return;
  }
  const hint = '`hermes worktree warm 2` keeps trees ready, and `worktrees.spares: 2` in the config refills them.';
  tell('info', `That checkout took ${duration(tookMs)}. ${hint}`);
}

export async function checkOut(
  { repo, tell }: Workspace,
  { git, adminDir }: StagedTree,
  signal?: AbortSignal,
): Promise<void> {
  linkFilterKeys(repo, adminDir);
  // Writing files is partly waiting, so two for each core are faster than one.
  const workers = Math.min(8, 2 * os.availableParallelism());
  // Starting them takes longer than writing a few hundred files.
  const ours = [`checkout.workers=${workers}`, 'checkout.thresholdForParallelism=500'];
  const isUsers = (setting: string): boolean => repo.config.has(setting.replace(/=.*/, '').toLowerCase());
  const config = repo.config.has('checkout.workers') ? [] : ours.filter((setting) => !isUsers(setting));
  await git.text(['read-tree', '--reset', '-u', '--no-recurse-submodules', 'HEAD'], { signal, config });
  if (repo.lfsMissing && (await git.text(['ls-files', '--', ':(attr:filter=lfs)']))) {
    tell('warning', 'git-lfs is configured but not installed, so LFS files are checked out as pointers.');
  }
}

function chooseName({ branchPrefix }: Repository, { name, base, branch, pr }: TreeRequest): string {
  if ([base, branch, pr].filter((given) => given !== undefined).length > 1) {
    throw new HermesError('usage', 'Give only one of --base, --branch and --pr.');
  }
  if (pr !== undefined && !(Number.isSafeInteger(pr) && pr > 0)) {
    throw new HermesError('usage', `A pull request number is a whole number, 1 or more, not ${pr}.`);
  }
  const fromBranch = branch && safeName(branch.startsWith(branchPrefix) ? branch.slice(branchPrefix.length) : branch);
  const chosen = name ?? (fromBranch || (pr === undefined ? autoName() : `pr-${pr}`));
  checkName(chosen);
  return chosen;
}

async function chooseBase(workspace: Workspace, { base, branch, pr, signal }: TreeRequest): Promise<Base> {
  const { repo } = workspace;
  if (base !== undefined) return givenBase(repo, base);
  if (pr !== undefined) return pullRequestBase(workspace, pr, signal);
  if (branch === undefined) return defaultBase(workspace, signal);
  const found = await findBranch(repo, branch);
  if (found) return found;
  throw new HermesError('not-found', `There is no branch "${branch}", here or on a remote. Nothing was created.`, {
    hint: 'Give its name without the remote, and fetch it first if it is new.',
  });
}

/** Here, or on a remote as of the last fetch. */
async function findBranch(repo: Repository, branch: string): Promise<Base | undefined> {
  const choices = [HEADS + branch, ...remotesOf(repo).map((remote) => trackingRef(remote, branch))];
  const refs = isBranchName(branch) ? await readRefs(repo.git, ...choices) : undefined;
  for (const ref of choices) {
    const found = refs?.get(ref);
    if (found) return baseOf(ref.replace(/^refs\/\w+\//, ''), found.oid, 'branch');
  }
  return undefined;
}

/** Whether there is such a branch. The remote is asked too, or a new one could hide someone's work of the same name. */
async function fetchBranch(repo: Repository, branch: string, signal?: AbortSignal): Promise<boolean> {
  const [remote] = remotesOf(repo);
  if (remote && isBranchName(branch) && !(await branchHead(repo.git, branch))) {
    const refspec = `+${HEADS}${branch}:${trackingRef(remote, branch)}`;
    await fetchRef(repo, remote, refspec, { ...NETWORK, signal }).catch(() => signal?.throwIfAborted());
  }
  return (await findBranch(repo, branch)) !== undefined;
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
