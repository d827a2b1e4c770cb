/** A branch that is deleted by its ref leaves its section in the repository's config. This clears those away. */
import fs from 'node:fs';
import path from 'node:path';
import { realPath } from '../base/files.js';
import { runLocking, withLockFiles } from './lock-files.js';
import type { Repository } from './repository.js';

const ONE_BY_ONE = 2;

/** Drops these branches' sections from the repository's config. One that is left behind does no harm. */
export async function dropBranchSections(repo: Repository, branches: readonly string[]): Promise<void> {
  if (branches.length > ONE_BY_ONE && (await dropAtOnce(repo, branches).catch(() => false))) return;
  for (const name of branches) {
    // The user's own git may hold config.lock.
    await runLocking(repo.git, ['config.lock'], ['config', '--local', '--remove-section', `branch.${name}`]).catch(
      () => {},
    );
  }
}

/**
 * Git takes a process for each section, so we cut the lines ourselves, under git's lock. The result replaces the file
 * only if git reads from it exactly what it read before, less those sections.
 */
function dropAtOnce(repo: Repository, branches: readonly string[]): Promise<boolean> {
  const file = path.join(repo.commonDir, 'config');
  const draft = `${file}.lock`;
  const headers = new Set(
    branches.map((name) => Buffer.from(`[branch "${name.replaceAll('"', '\\"')}"]`).toString('latin1')),
  );
  const sections = new Set(branches.map((name) => `branch.${name}`));
  const isDoomed = (entry: string): boolean => sections.has(entry.replace(/\.[^.\n]*(\n.*)?$/s, ''));
  const entriesOf = (source: string): Promise<string[]> =>
    repo.git.fields(['config', '--file', source, '--list', '-z']);

  return withLockFiles(repo.commonDir, ['config.lock'], async () => {
    if (realPath(file) !== file) return false;
    const fd = fs.openSync(draft, 'wx');
    let replaced = false;
    try {
      let cutting = false;
      const lines = fs.readFileSync(file, 'latin1').split(/(?<=\n)/);
      const kept = lines.filter((line) => {
        if (line.trimStart().startsWith('[')) cutting = headers.has(line.trim());
        return !cutting;
      });
      fs.fchmodSync(fd, fs.statSync(file).mode & 0o7777);
      fs.writeFileSync(fd, kept.join(''), 'latin1');
      fs.fsyncSync(fd);
      const [before, after] = await Promise.all([entriesOf(file), entriesOf(draft)]);
      if (before.filter((entry) => !isDoomed(entry)).join('\0') !== after.join('\0')) return false;
      fs.renameSync(draft, file);
      replaced = true;
      return true;
    } finally {
      fs.closeSync(fd);
      if (!replaced) fs.rmSync(draft, { force: true });
    }
  });
}
