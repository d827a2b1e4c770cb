/**
 * Undoes a checkout that stopped half way, as on a kill, a failing filter or a full disk. A file is put back only if it
 * holds what was being written, whole or cut short. Any other is the user's. Nothing is written until room has been made.
 */

import fs from 'node:fs';
import path from 'node:path';
import { buffer } from 'node:stream/consumers';
import { lstatIfAny, removeIfEmpty } from '../base/files.js';
import type { Step } from '../git/changes.js';
import { readSteps } from '../git/changes.js';
import { hashObject } from '../git/objects.js';
import type { Checkout, Repository } from '../git/repository.js';
import type { Git } from '../git/run.js';
import { linesOf } from '../git/run.js';
import { GITLINK, readIndex, sameEntry } from '../git/status.js';
import { foldersOf } from '../worktree/patterns.js';

/** A write that is cut short ends at a block of the disk, and a person's edit hardly ever does. */
const BLOCK = 512;

async function writtenAmong(
  repo: Repository,
  git: Git,
  where: string,
  steps: readonly Step[],
  to: string,
): Promise<string[]> {
  const statsOf = (file: string): fs.Stats | undefined => lstatIfAny(path.join(where, file));
  const coming = steps.filter(({ after }) => after && after.mode !== GITLINK);
  const links = coming.filter(
    ({ file, after }) =>
      statsOf(file)?.isSymbolicLink() &&
      hashObject(repo.objectFormat, 'blob', fs.readlinkSync(path.join(where, file), 'buffer')) === after?.oid,
  );
  const files = coming.filter(({ file }) => statsOf(file)?.isFile());
  const quoted = files.map(({ file }) => `"${file.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n')}"`);
  const oids = files.length > 0 ? await git.lines(['hash-object', '--stdin-paths'], { input: linesOf(quoted) }) : [];
  const written = links.map(({ file }) => file);
  for (const [at, { file, before, after }] of files.entries()) {
    const isCutShort = async (): Promise<boolean> => {
      if (oids[at] === before?.oid || (statsOf(file)?.size ?? 1) % BLOCK !== 0) return false;
      const [part, whole] = [
        fs.readFileSync(path.join(where, file)),
        await buffer(git.stream(['cat-file', '--filters', `${to}:${file}`])),
      ];
      return whole.subarray(0, part.length).equals(part);
    };
    if (oids[at] === after?.oid || (await isCutShort())) written.push(file);
  }
  return written;
}

export async function putBack(
  repo: Repository,
  { path: where, gitDir }: Checkout,
  from: string,
  to: string,
): Promise<void> {
  const git = repo.git.at(gitDir, where);
  const steps = await readSteps(git, from, to);
  for (const file of await writtenAmong(repo, git, where, steps, to)) fs.rmSync(path.join(where, file));
  for (const folder of [...foldersOf(steps.filter(({ after }) => after).map(({ file }) => file))].sort().reverse())
    if (lstatIfAny(path.join(where, folder))?.isDirectory()) removeIfEmpty(path.join(where, folder));
  const moved = await readIndex(git);
  const staged = steps
    .filter(({ file, after }) => sameEntry(moved.get(file), after))
    .map(({ file }) => `:(literal)${file}`);
  if (staged.length > 0)
    await git.text(['reset', '--quiet', from, '--pathspec-from-file=-', '--pathspec-file-nul'], {
      input: linesOf(staged, '\0'),
    });
  const index = staged.length > 0 ? await readIndex(git) : moved;
  const missing = steps
    .map(({ file }) => file)
    .filter((file) => index.get(file)?.skipWorktree === false && !lstatIfAny(path.join(where, file)));
  if (missing.length > 0) await git.text(['checkout-index', '-u', '-z', '--stdin'], { input: linesOf(missing, '\0') });
}
