/** The environment of what runs in a tree. */

import os from 'node:os';
import path from 'node:path';
import { exists, isInside, realPath } from '../base/files.js';
import type { Location, Registration } from '../git/registrations.js';
import { mainFolder, type Repository } from '../git/repository.js';
import { childEnvironment, type Environment } from '../process/environment.js';
import { isVenv, VENV_NAMES } from './dependencies/python-sites.js';
import { PathMap } from './path-map.js';
import { readTreeRecord } from './tree-record.js';

/** The variables that a tree's agent, hosted command, setup and teardown get. */
export function treeEnvironment(
  tree: Pick<Registration, 'adminDir' | 'name' | 'path' | 'branch'>,
): Record<string, string> {
  const { port, compose_project } = readTreeRecord(tree.adminDir);
  return {
    HERMES_TREE: tree.name,
    HERMES_TREE_PATH: tree.path,
    HERMES_BRANCH: tree.branch ?? '',
    ...(port === undefined ? {} : { HERMES_PORT: String(port) }),
    ...(compose_project && { COMPOSE_PROJECT_NAME: compose_project }),
  };
}

/** Those that tell a program where to find code. Each is a path or a list of them. */
const SEARCH_PATHS =
  `PATH PYTHONPATH NODE_PATH VIRTUAL_ENV UV_PROJECT_ENVIRONMENT UV_PROJECT MYPYPATH INIT_CWD PROJECT_CWD
  npm_config_local_prefix npm_package_json BUNDLE_GEMFILE RUBYLIB PERL5LIB CLASSPATH GOWORK`.split(/\s+/);

/** `base`, with what leads into the main checkout or another tree leading into this one, and its virtual environment active. */
export function inheritedIn(
  repo: Repository,
  tree: Pick<Location, 'path' | 'adminDir'>,
  base: Environment = childEnvironment(),
): Environment {
  const { installs = [], python_path = [] } = readTreeRecord(tree.adminDir);
  const map = new PathMap(
    repo,
    tree.path,
    installs.flatMap(({ moved = [] }) => moved),
  );
  // A repository of dotfiles holds the user's own programs.
  const isHome = isInside(mainFolder(repo), realPath(os.homedir()));
  const move = (entry: string): string => {
    if (isHome || !path.isAbsolute(entry)) return entry;
    const [real, named] = [realPathIfReadable(entry), map.text(entry)];
    // A link in the checkout may lead to tools outside it, which stay, or to the environment that the tree has a copy of.
    if (named !== entry && exists(named)) return named;
    return map.text(real) === real ? entry : map.text(real);
  };
  const env = { ...base };
  // `cd -` would lead back to where the user came from.
  delete env.OLDPWD;
  // Another tree's, which a tree that was made by hand has none to replace with.
  if (env.HERMES_TREE_PATH && env.HERMES_TREE_PATH !== tree.path)
    for (const name of ['HERMES_PORT', 'COMPOSE_PROJECT_NAME']) delete env[name];
  for (const name of SEARCH_PATHS) if (env[name]) env[name] = env[name].split(':').map(move).join(':');
  if (env.NODE_OPTIONS && !isHome) env.NODE_OPTIONS = map.text(env.NODE_OPTIONS);

  const prepend = (name: string, entries: string[]): void => {
    env[name] = [...new Set([...entries, ...(env[name]?.split(':') ?? [])])].join(':');
  };
  if (env.VIRTUAL_ENV && isInside(tree.path, env.VIRTUAL_ENV) && !isVenv(env.VIRTUAL_ENV)) delete env.VIRTUAL_ENV;
  // One from outside that has the checkout's code must give way to the tree's own.
  const staysActive = env.VIRTUAL_ENV && (isInside(tree.path, env.VIRTUAL_ENV) || python_path.length === 0);
  const own = staysActive ? undefined : VENV_NAMES.map((name) => path.join(tree.path, name)).find(isVenv);
  if (own) {
    env.VIRTUAL_ENV = own;
    prepend('PATH', [path.join(own, 'bin')]);
  }
  if (python_path.length > 0)
    prepend(
      'PYTHONPATH',
      python_path.map((dir) => path.join(tree.path, dir)),
    );
  return env;
}

/** A `PATH` may name folders that are closed to us. */
function realPathIfReadable(file: string): string {
  try {
    return realPath(file);
  } catch {
    return file;
  }
}
