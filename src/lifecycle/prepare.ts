/** Turns a checkout into a working copy: for launches, spares, resumed lanes, workers and landing's check tree alike. */

import path from 'node:path';
import { messageOf } from '../base/errors.js';
import { exists, isInside } from '../base/files.js';
import { shellWord } from '../base/text.js';
import { type Location, type Registration, treeGit } from '../git/registrations.js';
import { confinementOf } from '../sandbox/sandbox.js';
import type { NewTree } from '../worktree/create.js';
import { isolate } from '../worktree/dependencies/isolate-tree.js';
import { notReady, offerOf, toOffer } from '../worktree/dependencies/offer.js';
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
  const isReady = tree.spare === 'ready';
  const setup = isReady || (await allowed(hook)) ? hook.commands : [];
  const place = { ...tree, finalPath: tree.path, git: treeGit(workspace.repo, tree) };
  const { hasProjects, unsupplied } =
    String(tree.supplied?.setup) === String(setup) && tree.supplied
      ? tree.supplied
      : isReady && !readTreeRecord(tree.adminDir).installs
        ? { hasProjects: false, unsupplied: [] }
        : await supplyTree(workspace, place, { setup, signal });

  let ranCode = !isReady && !options.restored && (await runPostCheckout(workspace, tree, { ...options, allowed }));
  const lacking: string[] = [];
  for (const one of toOffer(unsupplied, hook.commands)) {
    if (await allowed(offerOf(one))) {
      await runHook(workspace, offerOf(one), tree, { env, signal });
      (await import('../worktree/dependencies/supply.js')).recordInstall(tree, one.project);
    } else lacking.push(notReady(one));
  }
  for (const line of lacking) workspace.tell('warning', line);
  if (!isReady) await runHook(workspace, { kind: 'setup', commands: setup }, tree, { env, signal });
  const leftToSetup = toOffer(unsupplied, hook.commands).length === 0 ? unsupplied : [];
  for (const one of leftToSetup.filter(
    ({ project }) => !project.marks.some((mark) => exists(path.join(tree.path, mark))),
  )) {
    lacking.push(notReady(one, 'add it to `setup`'));
    workspace.tell('warning', lacking.at(-1) ?? '');
  }
  ranCode ||= !isReady && setup.length > 0;

  const mayLeadBack =
    ranCode || unsupplied.length > 0 || options.restored || readTreeRecord(tree.adminDir).included?.length;
  if (hasProjects && mayLeadBack) await isolate(workspace, tree);
  if (tree.spare) await repairShared(workspace, tree);
  return { setup, notReady: lacking };
}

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
  const head = tree.head ?? (await treeGit(repo, tree).line(['rev-parse', 'HEAD']));
  const isTrees = isInside(tree.path, file);
  const program = isConfigured
    ? 'git hook run post-checkout --'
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
  const within = isTrees ? await confinementOf(workspace, tree) : undefined;
  const quiet: Workspace = { ...workspace, tell: (level, message) => level !== 'info' && tell(level, message) };
  await runHook(quiet, request, tree, { env, signal, within }).catch((error: unknown) => {
    signal?.throwIfAborted();
    tell('warning', messageOf(error).replace('setup command', 'post-checkout hook'));
  });
  return true;
}

/** Gives the tree sound copies of the shared files that were written to, here or in another tree. Returns their names. */
export async function repairShared(workspace: Workspace, tree: Pick<Location, 'path' | 'adminDir'>): Promise<string[]> {
  if (!readTreeRecord(tree.adminDir).installs?.some(({ snapshot }) => snapshot)) return [];
  return (await import('../worktree/dependencies/isolate.js')).repairInstalls(workspace, tree);
}
