/** A write is harmless in the agent's own tree and dangerous elsewhere, so the guard's rules ask whose a path is. */
import os from 'node:os';
import path from 'node:path';
import { isInside, lstatIfAny, realPath } from '../../base/files.js';
import type { Environment } from '../../process/environment.js';
import { destinationOf, offLimits } from '../paths.js';
import { SOME_NAME, UNKNOWN } from './invocation.js';

export interface Bounds {
  /** Both are real paths. */
  dir: string;
  cwd: string;
  env: Environment;
  /** Temporary files made since then count as the agent's own. */
  startedAt: number;
  /** Whether `git stash` is this tree's alone. */
  hasOwnStash?: boolean;
}

export type Place =
  | { kind: 'inside' }
  | { kind: 'temporary' }
  /** `description` is the path, and why it is not the agent's to change. */
  | { kind: 'foreign'; description: string };

/** `removes` is for a command that acts on a link itself, and that would take a whole folder with it. */
export type Access = 'writes' | 'removes';

const DEVICES = /^\/dev\/(null|zero|full|stdin|stdout|stderr|tty|(fd|tcp|udp)\/.+)$/;
const OPEN_ENDED = new RegExp(`[*?[${SOME_NAME}]`);

/** Whose is the absolute path `file`, which may hold globs and stand-ins? */
export function placeOf(file: string, access: Access, bounds: Bounds): Place {
  if (file.startsWith(UNKNOWN) || (file.includes(UNKNOWN) && /(^|\/)\.\.(\/|$)/.test(file.split(UNKNOWN)[1] ?? ''))) {
    return { kind: 'foreign', description: 'a path that is not known until the command runs' };
  }
  if (access === 'writes' && DEVICES.test(file)) return { kind: 'temporary' };
  const named = file.replaceAll(UNKNOWN, SOME_NAME);
  const keepsLink = access === 'removes' && !/\/\.{0,2}$/.test(named);
  const real = keepsLink
    ? path.join(destinationOf('/', path.dirname(named)), path.basename(named))
    : destinationOf('/', named);
  const foreign = (why: string): Place => ({
    kind: 'foreign',
    description: `${real}, which is ${why}`,
  });

  if (access === 'removes' && real === bounds.dir) return foreign("the agent's whole folder");
  const coversGit = path.dirname(real) === bounds.dir && /^\.(g?i?t?\*|[[?])/.test(path.basename(real));
  const problem = offLimits(bounds.dir, coversGit ? path.join(bounds.dir, '.git') : real);
  if (!problem) return { kind: 'inside' };
  return isOwnTemporary(real, bounds) ? { kind: 'temporary' } : foreign(problem);
}

/** Repositories and even homes can lie in a temporary folder, so being there is not enough. */
function isOwnTemporary(file: string, { dir, env, startedAt }: Bounds): boolean {
  const roots = [env.TMPDIR || os.tmpdir(), '/tmp', '/var/tmp'].map(realPath);
  const root = roots.find((candidate) => isInside(candidate, file));
  if (!root || roots.includes(file)) return false;
  const checkout = dir.replace(/\/\.worktrees\/[^/]+$/, '');
  const home = realPath(env.HOME || os.homedir());
  const isKept = (kept: string): boolean => isInside(file, kept) || (isInside(kept, file) && !isInside(kept, root));
  if (isInside(checkout, file) || isKept(checkout) || isKept(home)) return false;

  const parts = file.split('/');
  const open = parts.findIndex((part) => OPEN_ENDED.test(part) && part !== `tmp.${SOME_NAME}`);
  const known = open < 0 ? file : parts.slice(0, open).join('/');
  // `/tmp/build-$X.log` names one file of its own; `/tmp/*` and `/tmp/build-*` reach other people's.
  if (roots.includes(known)) return /^[\w.-]{2,}[^*?[]*$/.test(parts[open] ?? '');
  const stats = lstatIfAny(known);
  return !stats || stats.birthtimeMs > startedAt + 1 || (stats.isFile() && path.dirname(known) === root);
}
