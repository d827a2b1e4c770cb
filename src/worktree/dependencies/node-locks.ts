/** Tells whether an install is that of a lock file, from the record that its package manager keeps. */
import path from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { parseJson } from './node-manifest.js';
import { readText } from './project.js';

export type Manager = 'npm' | 'pnpm' | 'yarn' | 'berry' | 'bun';

/** `undefined` where the record cannot tell, which leaves it to the lock files and manifests. */
type Comparison = (lock: string, dir: string) => Promise<boolean | undefined>;

interface NpmLock {
  packages?: Record<string, Partial<Record<'version' | 'integrity' | 'optional' | 'devOptional' | 'peer', unknown>>>;
}

const npm: Comparison = async (lock, dir) => {
  const wanted = parseJson<NpmLock>(lock)?.packages;
  const have = parseJson<NpmLock>(readText(path.join(dir, 'node_modules/.package-lock.json')))?.packages;
  if (!wanted || !have) return undefined;
  const names = Object.keys({ ...wanted, ...have }).filter((name) => name.includes('node_modules/'));
  return names.every((name) => {
    const [one, other] = [wanted[name], have[name]];
    if (!other) return Boolean(one?.optional || one?.devOptional || one?.peer);
    const differsInBytes = one?.integrity && other.integrity && one.integrity !== other.integrity;
    return one !== undefined && one.version === other.version && !differsInBytes;
  });
};

const pnpm: Comparison = async (lock, dir) => {
  const installed = readText(path.join(dir, 'node_modules/.pnpm/lock.yaml'));
  if (installed === undefined) return undefined;
  if (installed === lock) return true;
  const { parseAllDocuments } = (await import('yaml')).default;
  const [wanted, have] = [lock, installed].map(
    (text): Record<string, object | undefined> => parseAllDocuments(text).at(-1)?.toJS() ?? {},
  );
  // Its record leaves out the packages that are for other platforms.
  const known = new Set(Object.keys(wanted?.packages ?? {}));
  return (
    ['importers', 'dependencies', 'devDependencies', 'patchedDependencies'].every((key) =>
      isDeepStrictEqual(wanted?.[key], have?.[key]),
    ) && Object.keys(have?.packages ?? {}).every((name) => known.has(name))
  );
};

const yarn: Comparison = async (lock, dir) => {
  const record = readText(path.join(dir, 'node_modules/.yarn-integrity'));
  const entries = parseJson<{ lockfileEntries?: Record<string, string> }>(record)?.lockfileEntries;
  if (!entries) return undefined;
  const wanted = [...lock.matchAll(/^ {2}resolved "?([^"\n]+)/gm)].map(([, url]) => url);
  return isDeepStrictEqual(new Set(wanted), new Set(Object.values(entries).filter(Boolean)));
};

const berry: Comparison = async (lock, dir) => {
  const record = ['node_modules/.yarn-state.yml', '.pnp.data.json', '.pnp.cjs']
    .map((name) => readText(path.join(dir, name)))
    .find(Boolean)
    ?.replaceAll('%3A', ':');
  const references = lock
    .split('\n\n')
    .filter((entry) => !entry.includes('\n  conditions:'))
    .flatMap((entry) => /^ {2}resolution: ".+?@(npm:[^":]+)/m.exec(entry)?.[1] ?? []);
  return record && references.some((reference) => !record.includes(reference)) ? false : undefined;
};

const bun: Comparison = async (lock, dir) => {
  const differs = [...lock.matchAll(/^ {4}"([^"]+)": \["\1@(\d[^"]*)"/gm)].some(([, name = '', version]) => {
    const installed = parseJson(readText(path.join(dir, 'node_modules', name, 'package.json')));
    return installed !== undefined && installed.version !== version;
  });
  return differs ? false : undefined;
};

export const MATCHES_LOCK: Record<Manager, Comparison> = { npm, pnpm, yarn, berry, bun };
