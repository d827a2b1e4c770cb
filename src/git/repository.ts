import fs from 'node:fs';
import path from 'node:path';
import { HermesError, messageOf } from '../base/errors.js';
import { exists, isInside, namesIn, readIfAny, realPath, unlessMissing } from '../base/files.js';
import { shellWord } from '../base/text.js';
import { Git } from './run.js';
import { isStaged, recordedTreesDirs, treesDirOf } from './trees-dirs.js';

export const TREES_FOLDER = '.worktrees';
export const DEFAULT_BRANCH_PREFIX = 'hermes/';

export type ObjectFormat = 'sha1' | 'sha256';

export interface Checkout {
  path: string;
  gitDir: string;
}

export interface Repository {
  /** The main checkout, or the folder that stands for it in a bare layout. */
  root: string;
  commonDir: string;
  /** Where new trees go. */
  treesDir: string;
  /** Every folder of trees: that one, `.worktrees/`, and those that `worktrees.root` has named before. */
  treesDirs: readonly string[];
  /** What the names of new trees' branches begin with. */
  branchPrefix: string;
  /** Our locks, journal and log. */
  stateDir: string;
  bare: boolean;
  /** The user's own checkout: `root`, or in a bare layout the worktree that has the default branch. */
  main?: Checkout;
  /** The checkout that the command was run in, if any. */
  here?: Checkout;
  objectFormat: ObjectFormat;
  /** The last value of each key, as it was when the repository was opened. The git runner's own settings override the user's, except for hooks. */
  config: ReadonlyMap<string, string>;
  /** LFS filters are configured, but the program is not installed. */
  lfsMissing: boolean;
  git: Git;
}

/** Finds the repository from any folder in it: a subfolder, a tree, a symbolic link or a bare layout. */
export async function openRepository(dir: string): Promise<Repository> {
  const start = realPath(dir);
  if (!unlessMissing(() => fs.statSync(start))?.isDirectory()) {
    throw new HermesError('not-a-repository', `${dir} is not a folder.`);
  }
  try {
    return await discover(start);
  } catch (cause) {
    // After the repository has moved, git no longer works inside its trees.
    const outer = aboveTrees(start);
    if (outer && exists(path.join(outer, '.git'))) return discover(outer);
    if (!(cause instanceof HermesError) || cause.hint) throw cause;
    const detail = messageOf(cause).replace(/^git \S+ failed: /, '');
    const foreign = /^detected dubious ownership in repository at '(.*)'/.exec(detail)?.[1];
    if (foreign)
      throw new HermesError('not-a-repository', `${foreign} belongs to another user, so git refuses to work in it.`, {
        hint: `If you trust it, run \`git config --global --add safe.directory ${shellWord(foreign)}\`.`,
        cause,
      });
    const message = /^not a git repository \(or any/.test(detail)
      ? `${start} is not in a git repository.`
      : `Git cannot open a repository at ${start}: ${detail}.`;
    throw new HermesError('not-a-repository', message, { hint: 'Run it inside a repository.', cause });
  }
}

async function discover(start: string): Promise<Repository> {
  const probe = new Git(start);
  const [answer, config] = await Promise.all([
    probe.line(['rev-parse', '--show-object-format', '--is-inside-work-tree', '--show-cdup', '--absolute-git-dir']),
    readConfig(probe),
  ]);
  const [objectFormat, insideWorkTree, up = '', ...rest] = answer.split('\n');
  const inside = insideWorkTree === 'true';
  const gitDir = realPath(inside ? rest.join('\n') : await probe.line(['rev-parse', '--absolute-git-dir']));
  const commonDir = realPath(path.resolve(gitDir, readIfAny(path.join(gitDir, 'commondir'))?.trimEnd() ?? '.'));
  const here = inside ? { path: path.resolve(start, up), gitDir } : undefined;

  // With per-worktree config, a linked tree cannot see where the main checkout is or whether there is one.
  const mainConfig =
    gitDir !== commonDir && exists(path.join(commonDir, 'config.worktree'))
      ? await readConfig(probe.at(commonDir))
      : config;
  const bare = isTrue(mainConfig.get('core.bare'));
  const root = findRoot(commonDir, here, bare, mainConfig.get('core.worktree'));
  const linked = realPath(path.join(root, TREES_FOLDER));
  if (isInside(linked, root) || isInside(commonDir, linked) !== isInside(commonDir, root)) {
    throw new HermesError(
      'config',
      `${path.join(root, TREES_FOLDER)} is a link to ${linked}, which holds other things.`,
      {
        hint: 'Remove the link, or point it at a folder of its own.',
      },
    );
  }
  const lfsMissing = await isLfsMissing(probe, config);
  const overrides = [...withoutHooks(config), ...(lfsMissing ? WITHOUT_LFS : [])];
  const stateDir = path.join(commonDir, 'hermes');
  const treesDirs = [...new Set([linked, ...recordedTreesDirs(stateDir)])];
  return {
    root,
    commonDir,
    treesDir: linked,
    treesDirs,
    branchPrefix: DEFAULT_BRANCH_PREFIX,
    stateDir,
    bare,
    main: bare ? findMainWorktree(commonDir, treesDirs, here) : { path: root, gitDir: commonDir },
    here,
    objectFormat: objectFormat === 'sha256' ? 'sha256' : 'sha1',
    config,
    lfsMissing,
    git: new Git(root, [], { commonDir, config: overrides }).at(commonDir),
  };
}

function findRoot(commonDir: string, here: Checkout | undefined, bare: boolean, workTree: string | undefined): string {
  if (here?.gitDir === commonDir) return here.path;
  if (workTree && !bare) return realPath(path.resolve(commonDir, workTree));
  const around = [path.dirname(commonDir), here && aboveTrees(here.path)];
  const root = around.find((dir) => dir && gitDirOf(dir) === commonDir);
  if (root) return root;
  if (bare) return commonDir;
  throw new HermesError('not-a-repository', `Cannot tell where the main checkout of ${commonDir} is.`, {
    hint: 'Run it in the main checkout.',
  });
}

/** A bare repository's HEAD names its default branch. If no worktree has that, the one that the user stands in will do. */
function findMainWorktree(commonDir: string, treesDirs: readonly string[], here?: Checkout): Checkout | undefined {
  const own = namesIn(path.join(commonDir, 'worktrees'))
    .map((id) => path.join(commonDir, 'worktrees', id))
    .map((gitDir) => ({ gitDir, path: recordedPath(gitDir) ?? '' }))
    .filter(({ path: dir }) => dir && !treesDirOf({ treesDirs }, dir) && !isStaged(dir))
    .filter(({ path: dir, gitDir }) => gitDirOf(dir) === gitDir);
  const headOf = (gitDir: string): string | undefined => readIfAny(path.join(gitDir, 'HEAD'));
  const onDefault = own.filter(({ gitDir }) => headOf(gitDir) === headOf(commonDir));
  const choices = onDefault.length > 0 ? onDefault : own;
  return choices.find(({ gitDir }) => gitDir === here?.gitDir) ?? choices[0];
}

/** Where git believes a linked worktree to be. */
export function recordedPath(adminDir: string): string | undefined {
  const dotGit = readIfAny(`${adminDir}/gitdir`)?.trimEnd();
  return dotGit ? path.dirname(path.resolve(adminDir, dotGit)) : undefined;
}

function aboveTrees(dir: string): string | undefined {
  const at = `${dir}/`.lastIndexOf(`/${TREES_FOLDER}/`);
  return at < 0 ? undefined : dir.slice(0, at) || '/';
}

/** Where a checkout's `.git` folder or file leads, whether or not anything is there. `likely` is a real path. */
export function gitDirOf(checkout: string, likely?: string): string | undefined {
  const dotGit = path.join(checkout, '.git');
  const stats = unlessMissing(() => fs.statSync(dotGit));
  if (stats?.isDirectory()) return realPath(dotGit);
  if (!stats?.isFile() || stats.size > 8192) return undefined;
  const target = /^gitdir: (.+?)[\r\n]*$/s.exec(readIfAny(dotGit) ?? '')?.[1];
  return target === likely ? target : target && realPath(path.resolve(checkout, target));
}

export async function readConfig(git: Git, ...scope: string[]): Promise<Map<string, string>> {
  const entries = await git.fields(['config', ...scope, '--list', '-z'], { hooks: true });
  return new Map(
    entries.map((entry) => {
      const end = entry.indexOf('\n');
      return end < 0 ? [entry, 'true'] : [entry.slice(0, end), entry.slice(end + 1)];
    }),
  );
}

export function isTrue(value: string | undefined): boolean {
  return /^(true|yes|on|1)$/i.test(value ?? '');
}

/** Newer git also runs hooks that are defined in config, which `core.hooksPath` does not turn off. */
function withoutHooks(config: ReadonlyMap<string, string>): string[] {
  return [...config.keys()].flatMap((key) => {
    const name = /^hook\.(.+)\.command$/.exec(key)?.[1];
    return name ? `hook.${name}.enabled=false` : [];
  });
}

const WITHOUT_LFS = ['filter.lfs.process=', 'filter.lfs.smudge=', 'filter.lfs.clean=', 'filter.lfs.required=false'];

async function isLfsMissing(git: Git, config: ReadonlyMap<string, string>): Promise<boolean> {
  const command = config.get('filter.lfs.process') ?? config.get('filter.lfs.smudge');
  if (!command || !/^git[- ]lfs /.test(command)) return false;
  const hasLfs = (dir: string): boolean => fs.existsSync(path.join(dir, 'git-lfs'));
  return !(process.env.PATH ?? '').split(':').some(hasLfs) && !hasLfs(await git.line(['--exec-path']));
}

export function isShallow(repo: Repository): boolean {
  return exists(path.join(repo.commonDir, 'shallow'));
}

/** The commits at which a shallow clone's history is cut off. */
export function shallowCuts(gitDir: string): string[] {
  return readIfAny(path.join(gitDir, 'shallow'))?.split('\n').filter(Boolean) ?? [];
}

export function isPartialClone(repo: Repository): boolean {
  return [...repo.config.keys()].some((key) => /^(extensions\.partialclone|remote\..+\.promisor)$/.test(key));
}

/** Git for the main checkout. A bare layout may have none. */
export function mainGit({ git, main }: Repository): Git | undefined {
  return main && git.at(main.gitDir, main.path);
}

/** Where the user's own settings, ignored files and installs are looked for. */
export function mainFolder({ main, root }: Repository): string {
  return main?.path ?? root;
}

/** Git for merges in memory. They take their attributes from a checkout, which a bare repository is not. */
export function mergingGit(repo: Repository): Git {
  return (repo.bare && mainGit(repo)) || repo.git;
}
