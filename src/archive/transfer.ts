/** An export is one .tar.gz: a manifest, a git bundle of the archive and, on request, its ignored files. */
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { HermesError, messageOf } from '../base/errors.js';
import { exists, randomHex, readJsonIfSound } from '../base/files.js';
import { FolderWriter } from '../base/folder-writer.js';
import { composeCommit, lookUp, storeCommits } from '../git/objects.js';
import { changeRefs, readRefs } from '../git/refs.js';
import { shallowCuts } from '../git/repository.js';
import { linesOf } from '../git/run.js';
import { findTrunk } from '../git/trunk.js';
import { type Workspace, withScratch } from '../worktree/workspace.js';
import { readSaved, type Saved } from './catalog.js';
import { ARCHIVE_REFS, freeArchiveRef, GIT_DIR_PREFIX, messageWith } from './format.js';
import { readTarball, type TarballItem, writeTarball } from './tarball.js';
import { findTarball, newTarballPath } from './tarball-place.js';
import { readSnapshot } from './unpack.js';

const MANIFEST = 'hermes-export.json';
const BUNDLE = 'archive.bundle';
const IGNORED = 'ignored/';

interface Manifest {
  version: number;
  name: string;
  sha: string;
}

export interface Transfer {
  name: string;
  ref: string;
  file: string;
  /** Ignored files that the export holds. */
  ignored: string[];
  /** Ignored files that it does not. */
  left_out: string[];
}

/** Files of the tree's git directory never travel: they may hold credentials, and can name programs to run. */
async function privateFiles(workspace: Workspace, commit: string): Promise<string[]> {
  return (await readSnapshot(workspace, commit)).state.private.filter((name) => !name.startsWith(GIT_DIR_PREFIX));
}

async function extract(tarball: string, dir: string, wanted: (name: string) => boolean): Promise<void> {
  const writer = new FolderWriter(dir);
  await readTarball(tarball, {
    link: (name, target) => wanted(name) && fs.symlinkSync(target, writer.place(name)),
    file(name, mode) {
      if (!wanted(name)) return undefined;
      const sink = writer.file(name, mode);
      writer.chmod(name, mode);
      return sink;
    },
  });
}

export async function exportSaved(
  workspace: Workspace,
  saved: Saved,
  file: string,
  withIgnored: boolean,
): Promise<Transfer> {
  const { repo, home, repoSettings } = workspace;
  if (exists(file)) throw new HermesError('exists', `${file} already exists. Nothing was written.`);
  const secret = await privateFiles(workspace, saved.oid);
  const ignored = withIgnored ? secret : [];
  await withScratch(os.tmpdir(), async (scratch) => {
    // What the remote's trunk has, the importer can fetch. What lies beyond a shallow clone, we do not have.
    const remoteTip = (await findTrunk(repo, repoSettings?.trunk))?.remoteTip;
    const known = [remoteTip ?? '', ...shallowCuts(repo.commonDir)];
    const input = linesOf([saved.ref, ...known.filter(Boolean).map((oid) => `^${oid}`)]);
    await repo.git.text(['bundle', 'create', '--quiet', path.join(scratch, BUNDLE), '--stdin'], { input });
    const manifest: Manifest = { version: 1, name: saved.name, sha: saved.oid };
    fs.writeFileSync(path.join(scratch, MANIFEST), JSON.stringify(manifest));
    if (ignored.length > 0) {
      const tarball = findTarball(home, saved.meta);
      if (!tarball)
        throw new HermesError('not-found', `The tarball of ${saved.name} is missing or damaged. Nothing was written.`);
      const names = new Set(ignored);
      await extract(tarball, new FolderWriter(scratch).folder('ignored'), (name) => names.has(name));
    }
    const items = [MANIFEST, BUNDLE, ...ignored.map((name) => IGNORED + name)];
    const partial = `${file}.${randomHex(6)}.partial`;
    try {
      await writeTarball(
        partial,
        items.map((name) => ({ name, source: path.join(scratch, name) })),
      );
      fs.renameSync(partial, file);
    } finally {
      fs.rmSync(partial, { force: true });
    }
  });
  const { from_main } = (await readSnapshot(workspace, saved.oid)).state;
  return { name: saved.name, ref: saved.ref, file, ignored, left_out: [...(withIgnored ? [] : secret), ...from_main] };
}

/** Never replaces an archive. The caller holds the removal lock. */
export function importSaved(workspace: Workspace, file: string): Promise<Transfer> {
  const { repo, home } = workspace;
  return withScratch(os.tmpdir(), async (scratch) => {
    const { name, sha } = await unpackExport(workspace, file, scratch);
    const secret = await privateFiles(workspace, sha);
    const sourceOf = (one: string): string => new FolderWriter(scratch).place(IGNORED + one);
    const ignored = secret.filter((one) => exists(sourceOf(one)));
    const transfer = { name, file, ignored, left_out: secret.filter((one) => !ignored.includes(one)) };

    const same = (await readSaved(repo)).find(({ kind, oid, meta }) => {
      const complete = ignored.length === 0 || findTarball(home, meta) !== undefined;
      return kind === 'archive' && (oid === sha || meta.imported_from === sha) && complete;
    });
    if (same) return { ...transfer, ref: same.ref };

    // Commit W is written anew, so that it names a tarball on this machine, or none.
    const at = Date.now();
    const { tarball: _path, tarball_sha256: _sum, ...original } = (await readSnapshot(workspace, sha)).meta;
    const meta: Saved['meta'] = { ...original, imported_from: sha, kept_since_ms: at };
    if (ignored.length > 0) {
      const items = ignored.map((one): TarballItem => ({ name: one, source: sourceOf(one) }));
      meta.tarball = newTarballPath(home, name, at);
      meta.tarball_sha256 = await writeTarball(meta.tarball, items);
    }
    const [tree, ...parents] = await lookUp(repo.git, [`${sha}^{tree}`, `${sha}^1`, `${sha}^2`]);
    const message = messageWith(`hermes worktree archive: ${name}`, meta);
    const commit = composeCommit(repo.objectFormat, { tree: tree ?? '', parents: parents.map(String), message, at });
    await storeCommits(repo.git, scratch, [commit]);
    const ref = freeArchiveRef(name, at, (await readRefs(repo.git, ARCHIVE_REFS)).keys());
    await changeRefs(repo.git, [{ create: ref, oid: commit.oid }]);
    return { ...transfer, ref };
  });
}

/** Brings the export's objects into the repository, and checks that they are all there. */
async function unpackExport({ repo }: Workspace, file: string, scratch: string): Promise<Manifest> {
  const refuse = (problem: string, hint?: string): HermesError =>
    new HermesError('failed', `Cannot import ${file}: ${problem}.`, { hint });
  if (!fs.statSync(file, { throwIfNoEntry: false })?.isFile()) throw refuse('there is no such file');
  await extract(file, scratch, (name) => name === MANIFEST || name === BUNDLE || name.startsWith(IGNORED)).catch(
    (error: unknown) => {
      throw refuse(`it is damaged, or is not an export (${messageOf(error)})`);
    },
  );
  const [manifestFile, bundle] = [path.join(scratch, MANIFEST), path.join(scratch, BUNDLE)];
  const sound = [manifestFile, bundle].every((part) => fs.lstatSync(part, { throwIfNoEntry: false })?.isFile());
  const manifest =
    sound && fs.statSync(manifestFile).size < 65_536 ? readJsonIfSound<Manifest>(manifestFile) : undefined;
  if (Number(manifest?.version) > 1) throw refuse('it was written by a later version', 'Upgrade hermes-worktrees.');
  if (typeof manifest?.name !== 'string' || !/^[0-9a-f]{40,64}$/.test(String(manifest.sha))) {
    throw refuse('it was not made by `hermes worktree archives export`');
  }
  try {
    await repo.git.text(['bundle', 'unbundle', bundle]);
    await repo.git.text(['rev-list', '--quiet', '--objects', manifest.sha, `${manifest.sha}^2`, '--not', '--all']);
  } catch (error) {
    throw refuse(
      messageOf(error),
      'It builds on commits of the repository that it came from. Run `git fetch`, then try again.',
    );
  }
  return manifest;
}
