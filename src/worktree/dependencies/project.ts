/** A project is a folder of a repository whose dependencies are installed together. */
import path from 'node:path';
import { decodeText, readIfAny } from '../../base/files.js';
import { createHash } from '../../base/hash.js';
import { readObjects } from '../../git/objects.js';
import type { Repository } from '../../git/repository.js';
import type { Git } from '../../git/run.js';
import { readTree } from '../../git/status.js';
import { matcherFor } from '../patterns.js';

export type Ecosystem = 'node' | 'python';

/** A file or folder of the main checkout's install. */
export interface Part {
  from: string;
  /** From the top of the tree. */
  to: string;
}

export interface Project {
  ecosystem: Ecosystem;
  /** From the top of the repository; `.` for the top itself. */
  dir: string;
  /** Differs with its lock file, the platform and the runtime's version. */
  key: string;
  /** If a tree has one of these, it has an install. */
  marks: string[];
  /** The command that installs its dependencies, to be run at the top of a tree. */
  install: string;
  /** What a tree can be given, or why the main checkout has nothing to give. Slow, so asked only when needed. */
  source(): Promise<Part[] | string>;
}

/** The manifests and lock files of a tree or a commit. */
export interface ProjectFiles {
  names: readonly string[];
  read(name: string): string | undefined;
}

const PATTERNS = `package.json package-lock.json npm-shrinkwrap.json pnpm-lock.yaml yarn.lock bun.lock bun.lockb
  pyproject.toml setup.py setup.cfg requirements*.txt uv.lock poetry.lock *.patch`.split(/\s+/);

function projectNames(files: Iterable<string>): string[] {
  const matches = matcherFor([...PATTERNS]);
  return [...files].filter((file) => !/(^|\/)node_modules\//.test(file) && matches(path.basename(file), false));
}

/** Takes names from `trackedFiles`. A sparse tree lacks some of them. */
export function filesOfTree(tree: string, tracked: readonly string[]): ProjectFiles {
  return { names: projectNames(tracked), read: (name) => readText(path.join(tree, name)) };
}

export function trackedFiles(git: Git): Promise<string[]> {
  return git.fields(['ls-files', '-z', '--', ...PATTERNS.map((pattern) => `*${pattern}`)]);
}

export async function filesOfCommit(repo: Repository, commit: string): Promise<ProjectFiles> {
  const entries = await readTree(repo.git, commit);
  const names = projectNames(entries.keys());
  const texts = new Map<string | undefined, string>();
  const oids = names.map((name) => entries.get(name)?.oid ?? '');
  await readObjects(repo.git, oids, (at) => {
    const chunks: Buffer[] = [];
    return {
      write: (chunk) => chunks.push(chunk),
      end: () => texts.set(names[at], tidy(decodeText(Buffer.concat(chunks)))),
    };
  });
  return { names, read: (name) => texts.get(name) };
}

const tidy = (text: string): string => text.replace(/^\ufeff/, '').replaceAll('\r\n', '\n');

/** Without a byte order mark, and with its line ends as `\n`. */
export function readText(file: string): string | undefined {
  const text = readIfAny(file);
  return text === undefined ? undefined : tidy(text);
}

export function keyOf(...facts: unknown[]): string {
  return createHash('sha1')
    .update(JSON.stringify([process.platform, process.arch, ...facts]))
    .digest('hex')
    .slice(0, 16);
}

export const isWithin = (dir: string, name: string): boolean => dir === '.' || `${name}/`.startsWith(`${dir}/`);
