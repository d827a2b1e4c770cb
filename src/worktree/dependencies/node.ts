/** The projects of npm, pnpm, Yarn and Bun. */
import path from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { exists, lstatIfAny, namesIn } from '../../base/files.js';
import { shellWord } from '../../base/text.js';
import { MATCHES_LOCK, type Manager } from './node-locks.js';
import { findPackage, type Manifest, parseJson, requiredBy } from './node-manifest.js';
import { isWithin, keyOf, type Part, type Project, type ProjectFiles, readText } from './project.js';

const LOCKS: readonly [string, Manager][] = [
  ['pnpm-lock.yaml', 'pnpm'],
  ['yarn.lock', 'yarn'],
  ['bun.lock', 'bun'],
  ['bun.lockb', 'bun'],
  ['npm-shrinkwrap.json', 'npm'],
  ['package-lock.json', 'npm'],
];

/** What each package manager leaves at the top of an install. */
const RECORDS: readonly [string, Manager][] = [
  ['node_modules/.modules.yaml', 'pnpm'],
  ['node_modules/.yarn-integrity', 'yarn'],
  ['node_modules/.yarn-state.yml', 'yarn'],
  ['.pnp.cjs', 'yarn'],
  ['node_modules/.package-lock.json', 'npm'],
];

/** With a lock file and without. Neither writes one, which would look like the agent's work. */
const INSTALLS: Record<Manager, [string, string]> = {
  npm: ['npm ci', 'npm install --no-package-lock'],
  pnpm: ['pnpm install --frozen-lockfile', 'pnpm install --no-lockfile'],
  yarn: ['yarn install --frozen-lockfile', 'yarn install --no-lockfile'],
  berry: ['yarn install --immutable', 'yarn install'],
  bun: ['bun install --frozen-lockfile', 'bun install --no-save'],
};

const YARN_PARTS = '.pnp.cjs .pnp.loader.mjs .pnp.data.json .yarn/install-state.gz .yarn/unplugged .yarn/cache'.split(
  ' ',
);

export interface NodeProject extends Project {
  manager: Manager;
  /** Of its top and all below that, by folder. */
  manifests: Map<string, Manifest>;
}

export function readManifests({ names, read }: ProjectFiles): Map<string, Manifest> {
  const found = names.filter((name) => path.basename(name) === 'package.json');
  return new Map(
    found.flatMap((name) => {
      const manifest = parseJson(read(name));
      return manifest ? [[path.dirname(name), manifest]] : [];
    }),
  );
}

/** The one at the top, and those below that the main checkout has installed by themselves. `main` may have no files. */
export function nodeProjects(files: ProjectFiles, main: string): NodeProject[] {
  const all = readManifests(files);
  const dirs = [...all.keys()];
  const isInstalled = (dir: string): boolean =>
    RECORDS.some(
      ([record]) => exists(path.join(main, dir, record)) && files.read(path.join(dir, record)) === undefined,
    ) ||
    (exists(path.join(main, dir, 'node_modules')) &&
      (LOCKS.some(([lock, manager]) => manager === 'bun' && files.names.includes(path.join(dir, lock))) ||
        !dirs.some((other) => other !== dir && isWithin(other, dir))));
  const tops = dirs.filter((dir) => dir === '.' || isInstalled(dir)).sort((a, b) => b.length - a.length);
  const topOf = (dir: string): string | undefined => tops.find((top) => top !== '.' && isWithin(top, dir)) ?? '.';
  return tops
    .map((top) => describe(files, main, top, new Map([...all].filter(([dir]) => topOf(dir) === top))))
    .filter(({ dir, manifests }) => {
      const manifest = manifests.get(dir) ?? {};
      const hasMembers = manifest.workspaces !== undefined || files.names.includes(path.join(dir, 'pnpm-lock.yaml'));
      return requiredBy(manifest).length > 0 || hasMembers || isInstalled(dir);
    });
}

function describe(files: ProjectFiles, main: string, dir: string, manifests: Map<string, Manifest>): NodeProject {
  const locks = LOCKS.filter(([name]) => files.names.includes(path.join(dir, name)));
  const named = /^(npm|pnpm|yarn|bun)@/.exec(String(manifests.get(dir)?.packageManager))?.[1] as Manager | undefined;
  const used = RECORDS.find(([record]) => exists(path.join(main, dir, record)))?.[1];
  const [lockName, locked] = locks.find(([, one]) => one === (used ?? named)) ?? locks[0] ?? [];
  const lock = lockName && { name: path.join(dir, lockName), text: files.read(path.join(dir, lockName)) ?? '' };
  const manager =
    locked === 'yarn' && lock && /^__metadata:/m.test(lock.text) ? 'berry' : (locked ?? named ?? used ?? 'npm');
  const patches = files.names.filter((name) =>
    ['patches', '.yarn/patches'].some((one) => isWithin(path.join(dir, one), name)),
  );
  const project: NodeProject = {
    ecosystem: 'node',
    dir,
    manager,
    manifests,
    key: keyOf(
      process.versions.modules,
      lock,
      [...manifests.values()].map((one) => [one.name, whatToInstall(one)]),
      patches.map(files.read),
    ),
    marks: ['node_modules', '.pnp.cjs'].map((name) => path.join(dir, name)),
    install: (dir === '.' ? '' : `cd ${shellWord(`./${dir}`)} && `) + INSTALLS[manager][lock ? 0 : 1],
    async source() {
      const parts = partsOf(project, main);
      if (!parts.some(({ to }) => project.marks.includes(to))) return `the main checkout has no ${project.marks[0]}`;
      const differs = (name: string): boolean => files.read(name) !== readText(path.join(main, name));
      const agrees =
        lock && (used ?? locked) === locked ? await MATCHES_LOCK[manager](lock.text, path.join(main, dir)) : undefined;
      const other = (lock && !(agrees ?? !differs(lock.name)) && lock.name) || patches.find(differs);
      if (other) return `the main checkout's install does not match this ${other}`;
      const edited = lock && !differs(lock.name) && editedManifest(project, main);
      if (edited) return `${edited} asks for other packages than the main checkout's, with the same ${lock.name}`;
      return (await unmetIn(project, main, Boolean(lock))) ?? parts;
    },
  };
  return project;
}

function whatToInstall(manifest: Manifest | undefined): unknown[] {
  const { dependencies, devDependencies, optionalDependencies, overrides, resolutions, workspaces, pnpm } =
    manifest ?? {};
  return [dependencies, devDependencies, optionalDependencies, overrides, resolutions, workspaces, pnpm];
}

/** A manifest that has changed without its lock file. */
function editedManifest({ dir: top, manifests }: NodeProject, main: string): string | undefined {
  const locked = (dir: string, { name, dependencies, devDependencies, optionalDependencies }: Manifest): unknown[] => [
    dir !== top && name,
    { ...devDependencies, ...dependencies, ...optionalDependencies },
  ];
  for (const [dir, manifest] of manifests) {
    const theirs = parseJson(readText(path.join(main, dir, 'package.json')));
    const isInstalled =
      theirs && (isLinked(main, top, theirs) || exists(path.join(main, dir, 'node_modules')) || dir === top);
    if (isInstalled && !isDeepStrictEqual(locked(dir, manifest), locked(dir, theirs)))
      return path.join(dir, 'package.json');
  }
  return undefined;
}

const isLinked = (main: string, top: string, { name }: Manifest): boolean =>
  typeof name === 'string' && lstatIfAny(path.join(main, top, 'node_modules', name))?.isSymbolicLink() === true;

function partsOf({ dir, manager, manifests }: NodeProject, main: string): Part[] {
  const folders = [...new Set([dir, ...manifests.keys()])].map((one) => path.join(one, 'node_modules'));
  const holdsPackages = (name: string): boolean =>
    namesIn(path.join(main, name)).some(
      (one) => !one.startsWith('.') || ['.bin', '.pnpm', '.bun', '.store'].includes(one),
    );
  const ofYarn = manager === 'berry' ? YARN_PARTS.map((name) => path.join(dir, name)) : [];
  return [...folders.filter(holdsPackages), ...ofYarn.filter((name) => exists(path.join(main, name)))].map((to) => ({
    from: path.join(main, to),
    to,
  }));
}

/** A lock file may be behind the manifests, and an install may have left out the development packages. */
async function unmetIn(
  { dir: top, manifests }: NodeProject,
  main: string,
  isLocked: boolean,
): Promise<string | undefined> {
  if (exists(path.join(main, top, '.pnp.cjs'))) return undefined;
  const { satisfies, validRange } = (await import('semver')).default;
  const { overrides, resolutions } = manifests.get(top) ?? {};
  for (const [dir, manifest] of [...manifests].filter(([dir, one]) => dir === top || isLinked(main, top, one))) {
    const file = path.join(dir, 'package.json');
    if (
      !isLocked &&
      !isDeepStrictEqual(whatToInstall(manifest), whatToInstall(parseJson(readText(path.join(main, file)))))
    )
      return `the main checkout's install does not match this ${file}`;
    for (const [name, range] of requiredBy(manifest)) {
      const found = findPackage(path.join(main, top), path.join(main, dir), name);
      if (!found) return `the main checkout's install lacks ${name}`;
      if (isLocked || overrides || resolutions || !validRange(range)) continue;
      const version = parseJson(readText(path.join(found, 'package.json')))?.version;
      if (version && !satisfies(version, range, { includePrerelease: true }))
        return `the main checkout has ${name} ${version}, not ${range}`;
    }
  }
  return undefined;
}
