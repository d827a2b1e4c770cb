/** Our git starts no housekeeping, so where only lanes work, their objects would stay loose for ever: a disk block for each. */
import path from 'node:path';
import { namesIn } from '../base/files.js';
import { isPartialClone, type Repository } from '../git/repository.js';
import { DURABLE } from '../git/run.js';

const WORTH_PACKING = 1000;

/** It drops no object and touches no pack that is there. A user who has set `gc.auto` to 0 wants none of it. */
export async function packLooseObjects(repo: Repository, signal?: AbortSignal): Promise<void> {
  const objects = path.join(repo.commonDir, 'objects');
  const folders = namesIn(objects).filter((name) => /^[0-9a-f]{2}$/.test(name));
  if (folders.flatMap((name) => namesIn(path.join(objects, name))).length < WORTH_PACKING || isPartialClone(repo))
    return;
  const settings = await repo.git.lines(['config', '--show-scope', '--get-all', 'gc.auto'], { allow: [1] });
  if (settings.findLast((line) => !line.startsWith('command\t'))?.endsWith('\t0')) return;
  await repo.git.text(['repack', '-d', '-l', '-q', '-n', '--no-write-bitmap-index'], { config: DURABLE, signal });
}
