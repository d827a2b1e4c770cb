import path from 'node:path';
import { sha256Of } from '../base/file-bytes.js';
import { lstatIfAny } from '../base/files.js';
import type { Home } from '../config/home.js';
import type { ArchiveMeta } from './format.js';

const FOLDER = path.join('archive', 'worktree-prune');

export function tarballFolder(home: Home): string {
  return path.join(home.dir, FOLDER);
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
