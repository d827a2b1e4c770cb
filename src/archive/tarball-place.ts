import path from 'node:path';
import { sha256Of } from '../base/file-bytes.js';
import { lstatIfAny, randomHex } from '../base/files.js';
import type { Home } from '../config/home.js';
import { safeName } from '../worktree/names.js';
import { type ArchiveMeta, stamp } from './format.js';

const FOLDER = path.join('archive', 'worktree-prune');

function tarballFolder(home: Home): string {
  return path.join(home.dir, FOLDER);
}

export function newTarballPath(home: Home, name: string, at: number): string {
  return path.join(tarballFolder(home), `${safeName(name)}-${stamp(at)}-${randomHex(6)}.tar.gz`);
}

/**
 * A record's tarball: under this home, or where it was written, which may be another profile. It must have the
 * recorded checksum, so a record can neither restore a damaged file nor get some other file deleted.
 */
export function findTarball(home: Home, { tarball, tarball_sha256 }: Partial<ArchiveMeta>): string | undefined {
  if (typeof tarball !== 'string' || !path.dirname(tarball).endsWith(`/${FOLDER}`)) return undefined;
  return [path.join(tarballFolder(home), path.basename(tarball)), tarball].find((file) => {
    try {
      return lstatIfAny(file)?.isFile() && sha256Of(file) === tarball_sha256;
    } catch {
      return false;
    }
  });
}
