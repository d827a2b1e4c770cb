/** Gets a copy of a plugin's or a skill's files. Nothing in them is run. */
import fs from 'node:fs';
import path from 'node:path';
import { HermesError } from '../../base/errors.js';
import { isInside, lstatIfAny, realPath } from '../../base/files.js';
import { MB, MINUTE_MS, withoutUrlCredentials } from '../../base/text.js';
import { withoutTilde } from '../../config/home.js';
import { Git } from '../../git/run.js';
import type { PluginRecord } from './installed.js';

export type Origin = Pick<PluginRecord, 'ref' | 'subfolder'> & { source: string };

const MOST = { files: 50_000, bytes: 500 * MB, depth: 64 };

export function originOf(given: string, ref?: string): Origin {
  const folder = realPath(withoutTilde(given));
  if (lstatIfAny(folder)?.isDirectory()) return { source: folder, ref };
  if (/^https?:\/\/[^/]*@|:\/\/[^/]*:[^/]*@|\?/.test(given))
    throw new HermesError(
      'usage',
      'The URL may be stored, so it may hold no password or token. Use a git credential helper.',
    );
  if (/^((https?|ssh|git|file):\/\/|\w[\w.-]*@\w[\w.-]*:)/.test(given)) return { source: given, ref };
  const [, repo, subfolder] = /^(\w[\w-]*\/\w[\w.-]*?)(?:\.git)?(?:\/(.+))?\/?$/.exec(given) ?? [];
  if (repo) return { source: `https://github.com/${repo}.git`, ref, subfolder };
  throw new HermesError('not-found', `"${withoutUrlCredentials(given)}" is no folder, git URL or owner/repository.`);
}

/** Returns the names of what was left out. */
export function copyPackage(from: string, to: string): string[] {
  const [used, leftOut] = [{ files: 0, bytes: 0 }, [] as string[]];
  const copy = (name: string, depth: number): void => {
    const [file, target] = [path.join(from, name), path.join(to, name)];
    const stats = fs.lstatSync(file);
    used.bytes += stats.size;
    if (++used.files > MOST.files || used.bytes > MOST.bytes || depth > MOST.depth)
      throw new Error(`it is over the limit of ${MOST.files} files, ${MOST.bytes / MB} MB and ${MOST.depth} levels`);
    if (stats.isDirectory()) {
      fs.mkdirSync(target);
      for (const one of fs.readdirSync(file))
        if (!/^\.(git|worktrees)$/.test(one)) copy(path.join(name, one), depth + 1);
    } else if (stats.isFile()) fs.copyFileSync(file, target);
    else if (stats.isSymbolicLink() && fs.existsSync(file) && isInside(from, realPath(file)))
      fs.symlinkSync(path.relative(path.dirname(file), realPath(file)) || '.', target);
    else leftOut.push(name);
  };
  copy('', 0);
  return leftOut;
}

/** A folder is used where it is. Anything else is cloned into `scratch`. */
export async function fetchSource(
  { source, ref, subfolder = '' }: Origin,
  scratch: string,
  signal?: AbortSignal,
): Promise<{ from: string; commit?: string }> {
  const clone = path.join(scratch, 'clone');
  let [top, commit] = [source, undefined as string | undefined];
  if (!path.isAbsolute(source) || ref || source.endsWith('.git')) {
    const git = new Git(scratch);
    // Unlike a clone, this can also be of one commit.
    const own = git.at(path.join(clone, '.git'), clone);
    await git.text(['init', '--quiet', '--template=', clone]);
    await own.text(['fetch', '--quiet', '--depth=1', '--no-tags', '--', source, ref ?? 'HEAD'], {
      signal,
      timeoutMs: 5 * MINUTE_MS,
    });
    await own.text(['checkout', '--quiet', '--detach', 'FETCH_HEAD'], { signal });
    [top, commit] = [realPath(clone), await own.line(['rev-parse', 'HEAD'])];
  }
  const from = realPath(path.join(top, subfolder));
  if (!isInside(top, from) || !lstatIfAny(from)?.isDirectory()) throw new Error(`it has no folder ${subfolder || top}`);
  return { from, commit };
}

/** Into `scratch/package`. */
export async function fetchPlugin(
  origin: Origin,
  scratch: string,
  signal?: AbortSignal,
): Promise<{ dir: string; commit?: string; leftOut: string[] }> {
  const [{ from, commit }, dir] = [await fetchSource(origin, scratch, signal), path.join(scratch, 'package')];
  // Before the copy, or a mistaken folder would be copied whole only to be refused.
  if (!lstatIfAny(path.join(from, 'plugin.json')))
    throw new Error('it has no plugin.json at its top, so it is not an Agent Plugins package');
  if (isInside(from, realPath(scratch))) throw new Error('it holds the folder that plugins are installed in');
  return { dir, commit, leftOut: copyPackage(from, dir) };
}
