/** What a Python installation has, and which of that is the main checkout's code. */

import fs from 'node:fs';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { exists, isInside, namesIn, readIfAny, readJsonIfSound, realPath } from '../../base/files.js';
import { childEnvironment, type Environment } from '../../process/environment.js';
import { runUnattended } from '../../process/shell.js';

export const VENV_NAMES = ['.venv', 'venv', 'env'];

export const isVenv = (dir: string): boolean => exists(path.join(dir, 'pyvenv.cfg'));

export function sitesOfVenv(venv: string): string[] {
  return namesIn(path.join(venv, 'lib')).map((name) => path.join(venv, 'lib', name, 'site-packages'));
}

/** The one that `VIRTUAL_ENV` names, or else the one that the first Python on the `PATH` is in. */
export function activeVenv({ VIRTUAL_ENV, PATH = '' }: Environment = process.env): string | undefined {
  const hasPython = (dir: string): boolean => path.isAbsolute(dir) && fs.existsSync(path.join(dir, 'python3'));
  const venv = VIRTUAL_ENV || path.dirname(PATH.split(':').find(hasPython) ?? '/');
  return isVenv(venv) ? realPath(venv) : undefined;
}

/**
 * `-S` keeps it from running the code in `.pth` files, but also from noticing a virtual environment, so it prints its
 * own path first. `-I` keeps it from importing what is in the current folder.
 */
const PRINT_SITES =
  'import site, sys; print(sys.executable, *site.getsitepackages(), site.getusersitepackages(), sep="\\n")';

/** Those of the Python on the `PATH`, which a version manager may choose by the folder. None if there is no Python. */
export async function ambientSites(cwd: string): Promise<string[]> {
  let printed = '';
  await runUnattended(['python3', '-I', '-S', '-c', PRINT_SITES], {
    cwd,
    env: childEnvironment(),
    timeoutMs: 10_000,
    onOutput: (text, from) => (printed += from === 'stdout' ? text : ''),
  }).catch(() => {});
  const [program = '/', ...sites] = printed.split('\n').filter((line) => path.isAbsolute(line));
  const venv = path.dirname(path.dirname(program));
  return isVenv(venv) ? [...sitesOfVenv(venv), ...(seesSystem(venv) ? sites : [])] : sites;
}

export const seesSystem = (venv: string): boolean =>
  /^include-system-site-packages *= *true/im.test(readIfAny(path.join(venv, 'pyvenv.cfg')) ?? '');

export const normalName = (name: string): string => name.toLowerCase().replace(/[-_.]+/g, '_');

/** The version of each package, by its normal name. A `.pth` file may add the packages of another folder. */
export function installedIn(sites: readonly string[]): Map<string, string | undefined> {
  const records = [...sites.flatMap(pathEntriesIn), ...sites]
    .flatMap(namesIn)
    .map((name) => /^([^-]+)(?:-([^-]+).*)?\.(?:dist|egg)-info$/.exec(name));
  return new Map(records.flatMap((found) => (found ? [[normalName(found[1] ?? ''), found[2]]] : [])));
}

function pathEntriesIn(site: string): string[] {
  const files = namesIn(site).filter((name) => /\.(pth|egg-link)$/.test(name));
  return files
    .flatMap((name) => readIfAny(path.join(site, name))?.split(/\r?\n/) ?? [])
    .filter((line) => path.isAbsolute(line));
}

/** The folders of `checkout` that editable installs import from. */
export function editableFolders(sites: readonly string[], checkout: string): string[] {
  const folders = sites.flatMap((site) =>
    namesIn(site).flatMap((name) => {
      if (!/^_.*editable.*\.py$/.test(name)) return [];
      // A finder names each package's own folder.
      const quoted = readIfAny(path.join(site, name))?.matchAll(/["'](\/[^"'\n]+?)(\/__init__\.py)?["']/g) ?? [];
      return [...quoted].map(([, folder = '']) => path.dirname(folder));
    }),
  );
  return within(checkout, [...sites.flatMap(pathEntriesIn), ...folders]);
}

/** The folders of `checkout` whose code an ordinary install has copied, as it was then. */
export function copiedFolders(sites: readonly string[], checkout: string): string[] {
  const origins = sites.flatMap((site) =>
    namesIn(site)
      .filter((name) => name.endsWith('.dist-info'))
      .map((name) =>
        readJsonIfSound<{ url?: string; dir_info?: { editable?: boolean } }>(path.join(site, name, 'direct_url.json')),
      )
      .flatMap((origin) =>
        origin?.dir_info && !origin.dir_info.editable && origin.url?.startsWith('file:///')
          ? fileURLToPath(origin.url)
          : [],
      ),
  );
  return within(
    checkout,
    origins.map((dir) => (exists(path.join(dir, 'src')) ? path.join(dir, 'src') : dir)),
  );
}

function within(checkout: string, folders: readonly string[]): string[] {
  const real = folders.filter((one) => path.isAbsolute(one)).map(realPath);
  return [...new Set(real.filter((one) => isInside(checkout, one)).map((one) => path.relative(checkout, one) || '.'))];
}
