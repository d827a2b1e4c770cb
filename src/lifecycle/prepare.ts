/** Turns a checkout into a working copy: for launches, spares, resumed lanes, workers and landing's check tree alike. */

import path from 'node:path';
import { messageOf } from '../base/errors.js';
import { exists, isInside } from '../base/files.js';
import { shellWord } from '../base/text.js';
import { type Location, type Registration, treeGit } from '../git/registrations.js';
import { isLocal, placeOf } from '../sandbox/place.js';
import { backendOf, shellOf } from '../sandbox/shell.js';
import type { NewTree } from '../worktree/create.js';
import { isolate } from '../worktree/dependencies/isolate-tree.js';
import { notReady, offerOf, toOffer, unsuppliedAt } from '../worktree/dependencies/offer.js';
import type { Unsupplied } from '../worktree/dependencies/supply.js';
import { hooksFolder, isExecutable } from '../worktree/git-hooks.js';
import { hookOf, mayRun, runHook } from '../worktree/hooks.js';
import { supplyTree } from '../worktree/supply.js';
import { readTreeRecord } from '../worktree/tree-record.js';
import type { HookRequest, Workspace } from '../worktree/workspace.js';

export interface Preparing {
  env?: Record<string, string>;
  signal?: AbortSignal;
  /** Its files came from an archive, which a `post-checkout` hook would write over. */
  restored?: boolean;
  /** In place of `mayRun`, for trees that share their questions. */
  allowed?(request: HookRequest): Promise<boolean>;
}

export interface Prepared {
  /** The repository's `setup` commands that have run. */
  setup: string[];
  /** What it still lacks, a sentence each. */
  notReady: string[];
}

type Tree = Registration & Partial<Pick<NewTree, 'spare' | 'supplied' | 'base'>>;

/**
 * In this order: submodules, dependencies and generated hooks from the main checkout; the `post-checkout` hook; the
 * installs that are left to do; `setup`. Whatever then leads back to the main checkout is turned to the tree.
 */
export async function prepareTree(workspace: Workspace, tree: Tree, options: Preparing = {}): Promise<Prepared> {
  const { signal, env, allowed = (request) => mayRun(workspace, request) } = options;
  const hook = await hookOf(workspace, 'setup', tree.path);
  // What `setup` did for a spare ended with that spare's container or remote folder.
  const isReady = tree.spare === 'ready' && isLocal(workspace.settings);
  const setup = isReady || (await allowed(hook)) ? hook.commands : [];
  const place = { ...tree, finalPath: tree.path, git: treeGit(workspace.repo, tree) };
  const { hasProjects, unsupplied } =
    String(tree.supplied?.setup) === String(setup) && tree.supplied
      ? tree.supplied
      : isReady && !readTreeRecord(tree.adminDir).installs
        ? { hasProjects: false, unsupplied: [] }
        : await supplyTree(workspace, place, { setup, signal });

  let [ranCode, lacking] = [false, [] as string[]];
  const work = async (): Promise<void> => {
    ranCode = !isReady && !options.restored && (await runPostCheckout(workspace, tree, { ...options, allowed }));
    lacking = await install(
      workspace,
      tree,
      { unsupplied, hook, setup: isReady ? [] : setup },
      { env, signal, allowed },
    );
  };
  const backend = await backendOf(placeOf(workspace, tree));
  await (backend ? backend.setUp(work, true) : work());
  ranCode ||= !isReady && setup.length > 0;

  const mayLeadBack =
    ranCode || unsupplied.length > 0 || options.restored || readTreeRecord(tree.adminDir).included?.length;
  if (hasProjects && mayLeadBack) await isolate(workspace, tree);
  if (tree.spare) await repairShared(workspace, tree);
  return { setup, notReady: lacking };
}

/** Runs the installs that are left to do, and then `setup`. Returns what the tree still lacks. */
async function install(
  workspace: Workspace,
  tree: Tree,
  given: { unsupplied: readonly Unsupplied[]; hook: HookRequest; setup: string[] },
  { env, signal, allowed }: Preparing & Required<Pick<Preparing, 'allowed'>>,
): Promise<string[]> {
  const [{ hook, setup }, place] = [given, placeOf(workspace, tree)];
  const isCopy = (await backendOf(place))?.isCopy;
  const unsupplied = isCopy ? await unsuppliedAt(workspace, await headOf(workspace, tree), setup) : given.unsupplied;
  const run = async (request: HookRequest): Promise<void> => {
    if (request.commands.length === 0) return;
    const [shell, { roomFor }] = [await shellOf(place, 'setup'), await import('../worktree/slots.js')];
    const onWait = (): void =>
      workspace.tell('info', 'Waiting for the installs of other trees, as limits.installs says.');
    const free = await roomFor('installs', workspace, { signal, onWait });
    await runHook(workspace, request, tree, { env, signal, shell }).finally(free);
  };
  const lacking: string[] = [];
  for (const one of toOffer(unsupplied, hook.commands)) {
    if (await allowed(offerOf(one))) {
      await run(offerOf(one));
      if (!isCopy) (await import('../worktree/dependencies/supply.js')).recordInstall(tree, one.project);
    } else lacking.push(notReady(one));
  }
  for (const line of lacking) workspace.tell('warning', line);
  await run({ kind: 'setup', commands: setup });
  const leftToSetup = toOffer(unsupplied, hook.commands).length === 0 && !isCopy ? unsupplied : [];
  for (const one of leftToSetup.filter(
    ({ project }) => !project.marks.some((mark) => exists(path.join(tree.path, mark))),
  )) {
    lacking.push(notReady(one, 'add it to `setup`'));
    workspace.tell('warning', lacking.at(-1) ?? '');
  }
  return lacking;
}

/** For a new container or remote folder of a tree that was prepared before. It asks no question. */
export async function setUpAgain(given: Workspace, tree: Tree, signal?: AbortSignal): Promise<void> {
  const workspace = { ...given, approveHook: undefined };
  const allowed = (request: HookRequest): Promise<boolean> => mayRun(workspace, request);
  const hook = await hookOf(workspace, 'setup', tree.path);
  await install(
    workspace,
    tree,
    { unsupplied: [], hook, setup: (await allowed(hook)) ? hook.commands : [] },
    { signal, allowed },
  );
}

const headOf = async ({ repo }: Workspace, tree: Tree): Promise<string> =>
  tree.head ?? treeGit(repo, tree).line(['rev-parse', 'HEAD']);

/** Returns whether it ran. As with `git worktree add`, the tree stays if it fails. */
async function runPostCheckout(
  workspace: Workspace,
  tree: Tree,
  { env, signal, allowed }: Preparing & Required<Pick<Preparing, 'allowed'>>,
): Promise<boolean> {
  const { repo, tell } = workspace;
  const file = path.join(hooksFolder(repo, tree.path), 'post-checkout');
  const isConfigured = [...repo.config].some(
    ([key, event]) => /^hook\..+\.event$/.test(key) && event === 'post-checkout',
  );
  if (!isConfigured && !isExecutable(file)) return false;
  const head = await headOf(workspace, tree);
  const isTrees = isInside(tree.path, file);
  const program =
    isConfigured || !(isTrees || isLocal(workspace.settings))
      ? 'git hook run --ignore-missing post-checkout --'
      : shellWord(isTrees ? `./${path.relative(tree.path, file)}` : file);
  const command = `${program} ${'0'.repeat(head.length)} ${head} 1`;
  const request: HookRequest = {
    kind: 'setup',
    commands: [command],
    origin: "its post-checkout hook, on a pull request's code",
  };
  if (tree.base?.source === 'pull-request' && !(await allowed(request))) {
    tell(
      'warning',
      "Skipped the post-checkout hook, since this is a pull request's code. Pass --accept-hooks to run it.",
    );
    return false;
  }
  // A hook among the tree's files may be an agent's work.
  const shell = await shellOf(placeOf(workspace, tree), isTrees ? 'check' : 'setup');
  const quiet: Workspace = { ...workspace, tell: (level, message) => level !== 'info' && tell(level, message) };
  await runHook(quiet, request, tree, { env, signal, shell }).catch((error: unknown) => {
    signal?.throwIfAborted();
    tell('warning', messageOf(error).replace('setup command', 'post-checkout hook'));
  });
  return true;
}

/** Gives the tree sound copies of the shared files that were written to, here or in another tree. Returns their names. */
export async function repairShared(
  workspace: Workspace,
  tree: Pick<Location, 'path' | 'adminDir'>,
  onlyKnown = false,
): Promise<string[]> {
  if (!readTreeRecord(tree.adminDir).installs?.some(({ snapshot }) => snapshot)) return [];
  return (await import('../worktree/dependencies/isolate.js')).repairInstalls(workspace, tree, onlyKnown);
}
