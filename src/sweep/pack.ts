/** Our git starts no housekeeping, so where only lanes work, their objects would stay loose for ever: a disk block for each. */
import path from 'node:path';
import { namesIn } from '../base/files.js';
import { isPartialClone, type Repository } from '../git/repository.js';
import { DURABLE, linesOf } from '../git/run.js';

const WORTH_PACKING = 1000;

/**
 * Does what git's own maintenance task `loose-objects` does, without the lock that a kill would leave. It drops no object,
 * and touches no pack that is there. A user who has set `gc.auto` to 0 wants none of it.
 */
export async function packLooseObjects(repo: Repository, signal?: AbortSignal): Promise<void> {
  const objects = path.join(repo.commonDir, 'objects');
  const loose = namesIn(objects)
    .filter((folder) => /^[0-9a-f]{2}$/.test(folder))
    .flatMap((folder) => namesIn(path.join(objects, folder)).map((name) => folder + name))
    .filter((oid) => /^[0-9a-f]{40,64}$/.test(oid));
  if (loose.length < WORTH_PACKING || isPartialClone(repo)) return;
  const settings = await repo.git.lines(['config', '--show-scope', '--get-all', 'gc.auto'], { allow: [1] });
  if (settings.findLast((line) => !line.startsWith('command\t'))?.endsWith('\t0')) return;
  const pack = ['pack-objects', '--quiet', path.join(objects, 'pack', 'pack')];
  await repo.git.text(pack, { input: linesOf(loose), config: DURABLE, signal });
  await repo.git.text(['prune-packed', '--quiet'], { signal });
}
