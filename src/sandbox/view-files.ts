/**
 * The files of a lane's private view of the git directory. The view is mounted over the real one. It has its own refs,
 * config and hooks, and only the object store and the tree's registration are the real ones, writable.
 */
import fs from 'node:fs';
import path from 'node:path';
import { exists, lstatIfAny, namesIn, readIfAny, realPath } from '../base/files.js';
import type { Repository } from '../git/repository.js';

export interface Mount {
  from: string;
  to: string;
  isWritable: boolean;
}

/** In a tree's registration, and read-only to the lane. It goes with the tree. */
export const ownFolder = (adminDir: string, ...names: string[]): string =>
  path.join(adminDir, 'hermes-sandbox', ...names);

export const viewOf = (adminDir: string): string => ownFolder(adminDir, 'git');

/** It has a ticket for each confined command, from its start until the refs have been exchanged after its end. */
export const commandsFolder = (adminDir: string): string => ownFolder(adminDir, 'commands');

/** While it has, the tree's HEAD names a branch of the view, and the files need not match the repository's branch. */
export const hasCommands = (adminDir: string): boolean => namesIn(commandsFolder(adminDir)).length > 0;

export const mountOf = (place: string, isWritable: boolean): Mount => ({ from: place, to: place, isWritable });

export const REF_STORES = ['refs', 'packed-refs', 'reftable', 'logs'];

/** Stores to which a commit adds, named by their content. */
const WRITABLE = ['objects', 'lfs', 'rr-cache'];

/** Whoever could write these could make our own git, outside, read other settings or another repository. */
const LINKS = ['commondir', 'gitdir', 'config.worktree', 'hermes.json'];

/** The view knows nothing of the user's stash and reflogs, so its git must delete no object that seems unused. */
const NO_PRUNING = '[extensions]\n\tpreciousObjects = true\n[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n';

/** `shown`: the other folders of the git directory that it may read, if not all. A later mount covers an earlier one. */
export function viewMounts(
  { commonDir }: Repository,
  tree: { path: string; adminDir: string },
  shown?: readonly string[],
): Mount[] {
  const folders = fs
    .readdirSync(commonDir, { withFileTypes: true })
    .filter((entry) => !entry.isFile() && ![...REF_STORES, 'hooks', 'branches'].includes(entry.name))
    .map(({ name }) => name)
    .filter((name) => WRITABLE.includes(name) || (shown?.includes(name) ?? true))
    .filter((name) => fs.statSync(path.join(commonDir, name), { throwIfNoEntry: false })?.isDirectory());
  // An engine would make them as root, or not at all.
  for (const name of [...folders, path.relative(commonDir, tree.adminDir)])
    fs.mkdirSync(path.join(viewOf(tree.adminDir), name), { recursive: true });
  const links = [path.join(tree.path, '.git'), ...LINKS.map((name) => path.join(tree.adminDir, name))];
  return [
    { from: viewOf(tree.adminDir), to: commonDir, isWritable: true },
    ...folders.map((name) => {
      const to = path.join(commonDir, name);
      return { from: realPath(to), to, isWritable: WRITABLE.includes(name) };
    }),
    mountOf(tree.adminDir, true),
    mountOf(tree.path, true),
    ...[ownFolder(tree.adminDir), ...links.filter(exists)].map((place) => mountOf(place, false)),
  ];
}

export const parentsFirst = (mounts: readonly Mount[]): Mount[] =>
  [...new Map(mounts.map((one) => [one.to, one])).values()].sort((one, other) => one.to.length - other.to.length);

function contentOf(file: string): string {
  const stats = lstatIfAny(file);
  if (stats?.isDirectory())
    return namesIn(file)
      .map((name) => `${name} ${contentOf(path.join(file, name))}`)
      .join('\0');
  if (stats?.isSymbolicLink()) return fs.readlinkSync(file);
  return stats?.isFile() ? `${stats.mode} ${readIfAny(file)}` : 'none';
}

function copyIfChanged(from: string, to: string): void {
  if (contentOf(from) === contentOf(to)) return;
  fs.rmSync(to, { recursive: true, force: true });
  if (exists(from)) fs.cpSync(from, to, { recursive: true, verbatimSymlinks: true });
}

/** Undoes what an earlier command wrote in the hooks folder, as install scripts do. */
export function refreshHooks({ commonDir }: Repository, adminDir: string): void {
  const [real, copy] = [path.join(commonDir, 'hooks'), path.join(viewOf(adminDir), 'hooks')];
  if (!lstatIfAny(copy)?.isDirectory()) fs.rmSync(copy, { force: true });
  fs.mkdirSync(copy, { recursive: true });
  for (const name of new Set([...namesIn(real), ...namesIn(copy)]))
    if (!name.endsWith('.sample')) copyIfChanged(path.join(real, name), path.join(copy, name));
}

/** The lines of a git config file that say who commits. A container or another host has no config of the user's. */
export function identityConfig({ config }: Repository): string {
  const quoted = (value: string): string => `"${value.replace(/["\\]/g, '\\$&').replaceAll('\n', ' ')}"`;
  const lines = ['name', 'email'].flatMap((key) => {
    const value = config.get(`user.${key}`);
    return value ? `\t${key} = ${quoted(value)}\n` : [];
  });
  return `[user]\n${lines.join('')}`;
}

/** Undoes what the lane has configured. */
export function refreshConfig(repo: Repository, adminDir: string, extra: string): void {
  const [real, view] = [(name: string): string => path.join(repo.commonDir, name), viewOf(adminDir)];
  const config = readIfAny(real('config')) ?? '';
  const included = namesIn(repo.commonDir).filter(
    (name) =>
      !['config', 'index', ...REF_STORES].includes(name) && config.includes(name) && lstatIfAny(real(name))?.isFile(),
  );
  for (const name of ['HEAD', 'shallow', 'config.worktree', ...included])
    copyIfChanged(real(name), path.join(view, name));
  const draft = ownFolder(adminDir, `config.${process.pid}`);
  fs.writeFileSync(draft, `${config}\n${NO_PRUNING}${extra}`, { mode: 0o600 });
  fs.renameSync(draft, path.join(view, 'config'));
}
