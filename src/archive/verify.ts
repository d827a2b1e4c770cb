/** Reads a snapshot back from the repository and holds it against the tree. Nothing is deleted until this passes. */

import fs from 'node:fs';
import path from 'node:path';
import { createHash } from '../base/hash.js';
import { MB } from '../base/text.js';
import { hashFile, hashObject, lookUp, readObjects } from '../git/objects.js';
import { isPartialClone, type Repository } from '../git/repository.js';
import { GITLINK, readTree, SYMLINK, sameEntry, type TreeEntry } from '../git/status.js';
import type { Snapshot, Subject } from './snapshot.js';

/** isomorphic-git needs the whole file in memory. */
const SECOND_OPINION_LIMIT = 16 * MB;

export async function verifySnapshot(
  repo: Repository,
  commit: string,
  { tree, scan, contents }: Subject,
  { state, raw, indexTree, staged: readBack }: Snapshot,
): Promise<void> {
  const trees = await lookUp(
    repo.git,
    ['', '^2', '^1'].map((parent) => `${commit}${parent}^{tree}`),
  );
  // Often two of them, or all three, are the same tree.
  const listings = new Map([[indexTree, Promise.resolve(readBack)]]);
  const list = (oid: string | undefined): Promise<Map<string, TreeEntry>> => {
    if (!oid) return Promise.reject(new Error(`${commit} cannot be read back`));
    const listing = listings.get(oid) ?? readTree(repo.git, oid);
    listings.set(oid, listing);
    return listing;
  };
  const [work, staged, head] = await Promise.all([list(trees[0]), list(trees[1]), list(trees[2])]);
  const mismatch = (file: string, what: string): Error => new Error(`the archive does not match ${what} at ${file}`);

  const empty = hashObject(repo.objectFormat, 'blob', Buffer.alloc(0));
  for (const file of new Set([...contents.index.keys(), ...staged.keys()])) {
    const entry = contents.index.get(file);
    const intentToAdd = entry?.oid === empty && !staged.has(file);
    if (!intentToAdd && !sameEntry(entry, staged.get(file))) throw mismatch(file, 'the index');
  }

  const elsewhere = new Set([...state.private, ...state.filtered]);
  for (const [file, entry] of raw) {
    if (elsewhere.has(file)) continue;
    if (!sameEntry(entry, work.get(file))) throw mismatch(file, 'the files');
    if (entry.oid === contents.index.get(file)?.oid) continue;
    const oid = await hashAgain(repo, path.join(tree.path, file), entry, scan.entries.get(file)?.size ?? 0);
    if (oid !== entry.oid) throw mismatch(file, 'the files');
  }

  // Git does not rewrite an object that seems to exist, so one that is damaged would go unnoticed.
  const unlikeHead = [work, staged].flatMap((entries) =>
    entries === head
      ? []
      : [...entries].filter(([file, { mode, oid }]) => mode !== GITLINK && oid !== head.get(file)?.oid),
  );
  const novel = [...new Set(unlikeHead.map(([, { oid }]) => oid))];
  await readObjects(repo.git, novel, (at, size) => {
    const hash = createHash(repo.objectFormat).update(`blob ${size}\0`);
    return {
      write: (chunk) => hash.update(chunk),
      end() {
        if (hash.digest('hex') !== novel[at]) throw new Error(`the object ${novel[at]} is damaged`);
      },
    };
  });
  // A partial clone would fetch what a sparse checkout leaves out, so only files on disk are asked about.
  const needed = [...work].filter(([file, { mode }]) => mode !== GITLINK && (raw.has(file) || !isPartialClone(repo)));
  const found = await lookUp(
    repo.git,
    needed.map(([, { oid }]) => oid),
  );
  const lost = needed.find((_, at) => !found[at]);
  if (lost) throw new Error(`the repository has lost the object of ${lost[0]}`);
}

async function hashAgain(repo: Repository, file: string, { mode }: TreeEntry, size: number): Promise<string> {
  if (mode === SYMLINK) return hashObject(repo.objectFormat, 'blob', fs.readlinkSync(file, 'buffer'));
  if (repo.objectFormat !== 'sha1' || size > SECOND_OPINION_LIMIT) return hashFile(repo.objectFormat, file, size);
  return (await import('./second-opinion.js')).blobName(fs.readFileSync(file));
}
