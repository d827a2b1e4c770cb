/** What a Python installation has, and which of that is the main checkout's code. */
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { exists, isInside, namesIn, readIfAny, readJsonIfSound, realPath } from '../../base/files.js';
import { childEnvironment } from '../../process/environment.js';
import { runUnattended } from '../../process/shell.js';

export const VENV_NAMES = ['.venv', 'venv', 'env'];

export const isVenv = (dir: string): boolean => exists(path.join(dir, 'pyvenv.cfg'));

export function sitesOfVenv(venv: string): string[] {
  return namesIn(path.join(venv, 'lib')).map((name) => path.join(venv, 'lib', name, 'site-packages'));
}

/** `-S` keeps it from running the code in `.pth` files, and `-I` from importing what is in the current folder. */
const PRINT_SITES = [
  '-I',
  '-S',
  '-c',
  'import site; print(*site.getsitepackages(), site.getusersitepackages(), sep="\\n")',
];

/** Those of the Python on the `PATH`. None if there is no Python. */
export async function ambientSites(): Promise<string[]> {
  const { VIRTUAL_ENV } = process.env;
  if (VIRTUAL_ENV && isVenv(VIRTUAL_ENV)) return sitesOfVenv(VIRTUAL_ENV);
  let printed = '';
  await runUnattended(['python3', ...PRINT_SITES], {
    cwd: '/',
    env: childEnvironment(),
    timeoutMs: 10_000,
    onOutput: (text, from) => (printed += from === 'stdout' ? text : ''),
  }).catch(() => {});
  return printed.split('\n').filter((line) => path.isAbsolute(line));
}

export const normalName = (name: string): string => name.toLowerCase().replace(/[-_.]+/g, '_');

export function installedIn(sites: readonly string[]): Set<string> {
  const records = sites.flatMap(namesIn).flatMap((name) => /^([^-]+)(-.*)?\.(dist|egg)-info$/.exec(name)?.[1] ?? []);
  return new Set(records.map(normalName));
}

/** The folders of `checkout` that editable installs import from. */
export function editableFolders(sites: readonly string[], checkout: string): string[] {
  const folders = sites.flatMap((site) =>
    namesIn(site).flatMap((name) => {
      if (/\.(pth|egg-link)$/.test(name)) return readIfAny(path.join(site, name))?.split(/\r?\n/) ?? [];
      if (!/^_.*editable.*\.py$/.test(name)) return [];
      // A finder names each package's own folder.
      const quoted = readIfAny(path.join(site, name))?.matchAll(/["'](\/[^"'\n]+?)(\/__init__\.py)?["']/g) ?? [];
      return [...quoted].map(([, folder = '']) => path.dirname(folder));
    }),
  );
  return within(checkout, folders);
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
