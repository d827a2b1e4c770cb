import path from 'node:path';
import { exists } from '../../base/files.js';

type Ranges = Record<string, string>;

export interface Manifest {
  name?: string;
  version?: string;
  packageManager?: string;
  main?: unknown;
  exports?: unknown;
  bin?: unknown;
  scripts?: Ranges;
  workspaces?: unknown;
  dependencies?: Ranges;
  devDependencies?: Ranges;
  optionalDependencies?: Ranges;
  overrides?: unknown;
  resolutions?: unknown;
  pnpm?: unknown;
}

/** Test fixtures have manifests that are broken on purpose, so one that cannot be read is none. */
export function parseJson<T = Manifest>(text: string | undefined): T | undefined {
  try {
    return (JSON.parse(text ?? '') as T | null) ?? undefined;
  } catch {
    return undefined;
  }
}

/** The packages that an install must have, each with its range. */
export function requiredBy({ dependencies, devDependencies, optionalDependencies = {} }: Manifest): [string, string][] {
  return Object.entries({ ...devDependencies, ...dependencies }).filter(
    ([name, range]) => typeof range === 'string' && !Object.hasOwn(optionalDependencies ?? {}, name),
  );
}

/** Where Node finds a package from `dir`, looking no higher than `top`. */
export function findPackage(top: string, dir: string, name: string): string | undefined {
  const here = path.join(dir, 'node_modules', name);
  if (exists(here)) return here;
  return dir.length > top.length ? findPackage(top, path.dirname(dir), name) : undefined;
}
