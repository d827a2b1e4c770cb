/**
 * Keeps what runs in a tree from writing to the main checkout and to other trees. All else stays as it is, so that
 * package managers find their caches: this contains mistakes, and would not stop a program that means to get out.
 */

import path from 'node:path';
import { HermesError } from '../base/errors.js';
import { exists, realPath } from '../base/files.js';
import type { Settings } from '../config/settings.js';
import { adminDirsOf, type Location } from '../git/registrations.js';
import { recordedPath } from '../git/repository.js';
import { treesDirOf } from '../git/trees-dirs.js';
import type { Workspace } from '../worktree/workspace.js';
import { disposableHooks, withGitShim } from './git-wrapper.js';

/** Root would otherwise keep the right to undo the mounts. */
const BWRAP = ['bwrap', '--cap-drop', 'CAP_SYS_ADMIN', '--dev-bind', '/', '/'];

/**
 * What in the git directory is the main checkout's, another tree's or ours. The folder itself stays writable, since
 * a commit may have to lock `packed-refs`.
 */
const SHARED = 'HEAD index config config.worktree hooks info logs/HEAD modules worktrees hermes refs/hermes'.split(' ');

let probed: Promise<string | undefined> | undefined;

/** Why there can be no sandbox here, if there cannot. */
export function sandboxProblem(): Promise<string | undefined> {
  probed ??= import('execa').then(async ({ execa }) => {
    if (process.platform !== 'linux') return 'it needs Linux';
    const { failed, code, stderr } = await execa('bwrap', [...BWRAP.slice(1), 'true'], {
      cwd: '/',
      reject: false,
      timeout: 20_000,
    });
    return failed
      ? code === 'ENOENT'
        ? 'bubblewrap is not installed'
        : stderr || 'bubblewrap does not start'
      : undefined;
  });
  return probed;
}

export async function checkSandbox({ terminal }: Settings): Promise<void> {
  const problem = terminal.sandbox === 'on' && (await sandboxProblem());
  if (!problem) return;
  throw new HermesError('config', `terminal.sandbox is on, but there can be no sandbox here: ${problem}.`, {
    hint: 'Install bubblewrap, or set it to auto or off.',
  });
}

/** The program and arguments to put before a command. None if there is no sandbox. */
export async function confinementOf(
  { repo, settings, home }: Workspace,
  tree: Pick<Location, 'path' | 'adminDir'>,
): Promise<string[]> {
  await checkSandbox(settings);
  if (settings.terminal.sandbox === 'off' || (await sandboxProblem())) return [];
  const external = adminDirsOf(repo)
    .flatMap((dir) => recordedPath(dir) ?? [])
    .filter((dir) => !treesDirOf(repo, dir));
  const closed = [
    repo.root,
    ...repo.treesDirs,
    ...external,
    path.join(home.dir, 'archive'),
    path.join(tree.path, '.git'),
    ...SHARED.map((name) => path.join(repo.commonDir, name)),
  ];
  const mounts = new Map(closed.filter(exists).map((place) => [realPath(place), '--ro-bind-try']));
  for (const place of [repo.commonDir, tree.adminDir, tree.path]) mounts.set(place, '--bind');
  // A later mount covers an earlier one, so parents come first.
  const ordered = [...mounts].sort(([one], [other]) => one.length - other.length);
  const hooks = disposableHooks(repo, tree);
  const overHooks = hooks ? ['--bind', hooks, path.join(repo.commonDir, 'hooks')] : [];
  return [
    ...BWRAP,
    ...ordered.flatMap(([place, how]) => [how, place, place]),
    ...overHooks,
    '--',
    ...withGitShim(tree),
  ];
}
