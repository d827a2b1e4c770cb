/** A tool must judge a path by where a write would really land, which links can hide. This resolves paths that way. */
import fs from 'node:fs';
import path from 'node:path';
import { isInside, lstatIfAny } from '../base/files.js';

const MAX_LINKS = 40;

/**
 * Where the kernel would take `file` from the real folder `cwd`, even if that does not exist yet. Unlike `realpath`
 * it follows a dangling link, and unlike `path.resolve` it applies `..` after the link before it.
 */
export function destinationOf(cwd: string, file: string): string {
  const parts = file.split('/');
  let current = path.isAbsolute(file) ? '/' : cwd;
  let links = 0;
  for (let part = parts.shift(); part !== undefined; part = parts.shift()) {
    const next = path.join(current, part);
    if (!lstatIfAny(next)?.isSymbolicLink()) {
      current = next;
      continue;
    }
    if (++links > MAX_LINKS) throw new Error(`${file} leads through a loop of symbolic links.`);
    const target = fs.readlinkSync(next);
    parts.unshift(...target.split('/'));
    if (path.isAbsolute(target)) current = '/';
  }
  return current;
}

/** Why an agent in `dir` may not change the real path `file`, if it may not. */
export function offLimits(dir: string, file: string): string | undefined {
  if (!isInside(dir, file)) return "outside the agent's folder";
  // macOS ignores letter case.
  const parts = path.relative(dir, file).toLowerCase().split('/');
  if (parts.includes('.git')) return "part of git's own records";
  const isLinkedTree = lstatIfAny(path.join(dir, '.git'))?.isFile();
  return parts[0] === '.worktrees' && !isLinkedTree ? "where other agents' trees are" : undefined;
}
