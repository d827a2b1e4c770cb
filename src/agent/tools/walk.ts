/** A search should skip what git ignores, also in a folder that is no repository, so this reads the rules itself. */
import fs from 'node:fs';
import path from 'node:path';
import ignore, { type Ignore } from 'ignore';
import { decodeText, isInside } from '../../base/files.js';
import { readBytes } from './file-access.js';

interface Rules {
  dir: string;
  patterns: Ignore;
}

const NEVER_ENTERED = new Set(['.git', '.worktrees']);

/**
 * The regular files under `start`, in name order, that no `.gitignore` from `root` down excludes. Links are not
 * followed. A `start` that is itself ignored was asked for by name, so the rules above it are set aside.
 */
export function filesUnder(root: string, start: string): AsyncGenerator<string> {
  const above: Rules[] = [];
  for (let dir = start; dir !== root && isInside(root, dir); ) {
    dir = path.dirname(dir);
    above.push(...rulesIn(dir));
  }
  return walk(start, isIgnored(above, `${start}/`) ? [] : above);
}

async function* walk(dir: string, above: Rules[]): AsyncGenerator<string> {
  const entries = await fs.promises.readdir(dir, { withFileTypes: true }).catch(() => []);
  const rules = entries.some(({ name }) => name === '.gitignore') ? [...rulesIn(dir), ...above] : above;
  for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
    const file = path.join(dir, entry.name);
    if (NEVER_ENTERED.has(entry.name)) continue;
    if (entry.isFile() && !isIgnored(rules, file)) yield file;
    else if (entry.isDirectory() && !isIgnored(rules, `${file}/`)) yield* walk(file, rules);
  }
}

function rulesIn(dir: string): Rules[] {
  try {
    return [{ dir, patterns: matcher(decodeText(readBytes(path.join(dir, '.gitignore')))) }];
  } catch {
    return [];
  }
}

export function matcher(patterns: string | string[]): Ignore {
  return ignore({ ignorecase: false, allowRelativePaths: true }).add(patterns);
}

/** The nearest file that has a rule for it decides. */
function isIgnored(nearestFirst: Rules[], file: string): boolean {
  for (const { dir, patterns } of nearestFirst) {
    const { ignored, unignored } = patterns.test(file.slice(dir.length).replace(/^\//, ''));
    if (ignored || unignored) return ignored;
  }
  return false;
}
