import path from 'node:path';
import { lstatIfAny, namesIn } from '../base/files.js';
import { MB } from '../base/text.js';
import { GIT_DIR_PREFIX } from './format.js';
import type { TarballItem } from './tarball.js';

/** Git's own files and ours: each is saved in another form, or means nothing once the tree is gone. */
const ACCOUNTED_FOR =
  /^([A-Z_]+|index.*|sharedindex\..*|commondir|gitdir|locked|logs|refs|reftable|modules|lfs|sequencer|rebase-.*|fsmonitor.*|gc\..*|config\.worktree|info\/sparse-checkout|hermes\.json|hermes-holds|hermes-checkpoints\.jsonl|hermes-sandbox|.*\.(lock|tmp))$/;
const MAX_BYTES = 16 * MB;

/** What other tools keep in a tree's git directory, such as the key that git-crypt needs to check files out. */
export function foreignFilesIn(adminDir: string, prefix = ''): TarballItem[] {
  return namesIn(path.join(adminDir, prefix)).flatMap((child) => {
    const name = prefix + child;
    const source = path.join(adminDir, name);
    const stats = ACCOUNTED_FOR.test(name) || /^\.git$/i.test(child) ? undefined : lstatIfAny(source);
    if (stats?.isDirectory()) return foreignFilesIn(adminDir, `${name}/`);
    const wanted = stats?.isSymbolicLink() || (stats?.isFile() && stats.size <= MAX_BYTES);
    return wanted ? { name: GIT_DIR_PREFIX + name, source } : [];
  });
}
