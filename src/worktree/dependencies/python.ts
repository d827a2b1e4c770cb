/** The projects of pip, uv and Poetry. */

import os from 'node:os';
import path from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { isInside, namesIn, readIfAny, realPath } from '../../base/files.js';
import { createHash } from '../../base/hash.js';
import { shellWord } from '../../base/text.js';
import { keyOf, type Project, type ProjectFiles, readText } from './project.js';
import {
  activeVenv,
  ambientSites,
  copiedFolders,
  editableFolders,
  installedIn,
  isVenv,
  normalName,
  seesSystem,
  sitesOfVenv,
  VENV_NAMES,
} from './python-sites.js';

const MANIFEST = /^(pyproject\.toml|setup\.(py|cfg)|requirements.*\.txt)$/;

interface Pyproject {
  project?: { dependencies?: unknown; 'optional-dependencies'?: unknown };
  'dependency-groups'?: Record<string, unknown>;
  tool?: { poetry?: { dependencies?: Record<string, unknown>; group?: unknown } };
}

export interface PythonProject extends Project {
  manager: 'uv' | 'poetry' | 'pip';
  /** The main checkout's virtual environment for it. */
  venv?: string;
}

async function parsePyproject(text: string | undefined): Promise<Pyproject> {
  if (text === undefined) return {};
  const { parse } = await import('smol-toml');
  try {
    return parse(text) as Pyproject;
  } catch {
    // The project's own tools will say what is wrong with it.
    return {};
  }
}

/** The one at the top, and those below that have a virtual environment in the main checkout. */
export function pythonProjects(files: ProjectFiles, main: string): PythonProject[] {
  const dirs = new Set(files.names.filter((name) => MANIFEST.test(path.basename(name))).map(path.dirname));
  return [...new Set(['.', ...dirs])].flatMap((dir) => {
    const venv = findVenv(main, dir, files.names.includes(path.join(dir, 'poetry.lock')));
    return venv || (dir === '.' && dirs.has(dir)) ? describe(files, main, dir, venv) : [];
  });
}

/** The active one, if it belongs to the project, else one of the usual names, else Poetry's. */
function findVenv(main: string, dir: string, usesPoetry: boolean): string | undefined {
  const top = path.join(main, dir);
  const active = activeVenv();
  const usual = VENV_NAMES.map((name) => path.join(top, name)).find(isVenv);
  if (active && usual && realPath(usual) === active) return usual;
  if (active && path.dirname(active) === top) return active;
  const isOurs = (venv: string): boolean =>
    isInside(main, venv)
      ? !VENV_NAMES.includes(path.basename(venv))
      : editableFolders(sitesOfVenv(venv), main).length > 0;
  if (active && dir === '.' && isOurs(active)) return active;
  return usual ?? (usesPoetry ? poetryVenvOf(top) : undefined);
}

/** Poetry names an environment after a hash of its project's path. */
function poetryVenvOf(top: string): string | undefined {
  const { POETRY_VIRTUALENVS_PATH, POETRY_CACHE_DIR, XDG_CACHE_HOME } = process.env;
  const caches =
    process.platform === 'darwin'
      ? path.join(os.homedir(), 'Library/Caches')
      : XDG_CACHE_HOME || path.join(os.homedir(), '.cache');
  const parent = POETRY_VIRTUALENVS_PATH || path.join(POETRY_CACHE_DIR || path.join(caches, 'pypoetry'), 'virtualenvs');
  const hash = createHash('sha256').update(top).digest('base64url').slice(0, 8);
  const name = namesIn(parent).findLast((one) => one.includes(`-${hash}-py`));
  return name && path.join(parent, name);
}

function describe(files: ProjectFiles, main: string, dir: string, venv: string | undefined): PythonProject {
  const own = files.names.filter((name) => path.dirname(name) === dir);
  const has = (name: string): boolean => own.includes(path.join(dir, name));
  const manager = has('uv.lock') ? 'uv' : has('poetry.lock') ? 'poetry' : 'pip';
  const inputs =
    manager === 'pip' ? own.filter((name) => MANIFEST.test(path.basename(name))) : [path.join(dir, `${manager}.lock`)];
  const to = venv && isInside(main, venv) ? path.relative(main, venv) : path.join(dir, '.venv');
  const pyproject = (): Promise<Pyproject> => parsePyproject(files.read(path.join(dir, 'pyproject.toml')));
  const requirements = ['requirements.txt', 'requirements-dev.txt'].filter(has);
  const isPackage =
    has('setup.py') || /^\[(project|tool\.poetry)]/m.test(files.read(path.join(dir, 'pyproject.toml')) ?? '');
  const byPip = [...requirements.map((name) => `-r ${name}`), ...(isPackage ? ['-e .'] : [])].join(' ');
  const installs = {
    uv: 'uv sync --frozen',
    poetry: 'POETRY_VIRTUALENVS_IN_PROJECT=true poetry install',
    pip: `python3 -m venv .venv${byPip && ` && .venv/bin/python -m pip install ${byPip}`}`,
  };
  return {
    ecosystem: 'python',
    dir,
    manager,
    key: keyOf(venv && readIfAny(path.join(venv, 'pyvenv.cfg')), inputs.map(files.read)),
    marks: [to, ...VENV_NAMES.map((name) => path.join(dir, name))].map((one) => path.join(one, 'pyvenv.cfg')),
    install: (dir === '.' ? '' : `cd ${shellWord(`./${dir}`)} && `) + installs[manager],
    venv,
    async source() {
      const [declared, listed] = [await pyproject(), files.read(path.join(dir, 'requirements.txt'))];
      if (!venv) {
        const required = requiredBy(declared, listed, declared['dependency-groups']?.dev);
        const unmet = required.length > 0 && unmetIn(await ambientSites(main), required);
        return unmet ? `the main checkout has no virtual environment, and python3 ${unmet}` : [];
      }
      const label = isInside(main, venv) ? `the main checkout's ${to}` : venv;
      for (const name of inputs) {
        const [ours, theirs] = await Promise.all(
          [files.read(name), readText(path.join(main, name))].map((text) => whatToInstall(name, text)),
        );
        if (!isDeepStrictEqual(ours, theirs)) return `${label} does not match this ${name}`;
      }
      const unmet =
        !seesSystem(venv) && unmetIn(sitesOfVenv(venv), requiredBy(declared, manager === 'pip' ? listed : ''));
      if (unmet) return `${label} ${unmet}`;
      // `setup.py develop` keeps a package's metadata beside its source.
      const metadata = editableFolders(sitesOfVenv(venv), main).flatMap((folder) =>
        namesIn(path.join(main, folder)).flatMap((name) => (name.endsWith('.egg-info') ? path.join(folder, name) : [])),
      );
      return [{ from: venv, to }, ...metadata.map((name) => ({ from: path.join(main, name), to: name }))];
    },
  };
}

/**
 * The folders to put on `PYTHONPATH`, because a Python that a tree may use would otherwise import the main checkout's
 * code. Only a virtual environment in the checkout is sure to be out of its reach.
 */
export async function importFolders(files: ProjectFiles, main: string): Promise<string[]> {
  const venvs = pythonProjects(files, main).flatMap(({ venv }) => venv ?? []);
  if (venvs.length === 0 && !files.names.some((name) => MANIFEST.test(path.basename(name)))) return [];
  const active = activeVenv();
  const outside = active && isInside(main, active) && !seesSystem(active) ? [] : await ambientSites(main);
  const reachable = [...outside, ...venvs.filter((venv) => !isInside(main, venv)).flatMap(sitesOfVenv)];
  return [
    ...new Set([
      ...editableFolders(reachable, main),
      ...copiedFolders([...reachable, ...venvs.flatMap(sitesOfVenv)], main),
    ]),
  ];
}

async function whatToInstall(name: string, text: string | undefined): Promise<unknown> {
  if (path.basename(name) !== 'pyproject.toml') return text;
  const { project, tool, 'dependency-groups': groups } = await parsePyproject(text);
  return [
    project?.dependencies,
    project?.['optional-dependencies'],
    groups,
    tool?.poetry?.dependencies,
    tool?.poetry?.group,
  ];
}

interface Requirement {
  name: string;
  /** The one version that it allows. */
  pinned?: string;
}

/** Those that are needed on every platform. */
function requiredBy({ project, tool }: Pyproject, requirements = '', more: unknown = []): Requirement[] {
  const ofPoetry = Object.entries(tool?.poetry?.dependencies ?? {}).filter(
    ([name, range]) => name !== 'python' && typeof range === 'string',
  );
  const lines = [project?.dependencies, more, ofPoetry.map(([name]) => name), requirements.split('\n')].flat();
  return lines.flatMap((line) => {
    const [, name, rest = ''] = /^([a-z0-9][\w.-]*)\s*([[<>=!~@][^;]*|#.*)?$/i.exec(String(line).trim()) ?? [];
    return typeof line === 'string' && name ? { name, pinned: /^(?:\[.*])?== *([\d.]+)(?:\s|$)/.exec(rest)?.[1] } : [];
  });
}

/** Such as `lacks requests`. */
function unmetIn(sites: readonly string[], required: readonly Requirement[]): string | undefined {
  const installed = installedIn(sites);
  const release = (version: string): string => version.replace(/\+.*/, '').replace(/(\.0)+$/, '');
  for (const { name, pinned } of required) {
    if (!installed.has(normalName(name))) return `lacks ${name}`;
    const version = installed.get(normalName(name));
    if (pinned && version && release(version) !== release(pinned)) return `has ${name} ${version}, not ${pinned}`;
  }
  return undefined;
}
