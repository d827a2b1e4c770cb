/** What a sandbox on this machine closes and hides, whichever program enforces it. */
import path from 'node:path';
import { exists, namesIn, realPath } from '../base/files.js';
import { envFile } from '../config/env-file.js';
import type { Home } from '../config/home.js';
import { configFile } from '../config/settings.js';
import { adminDirsOf } from '../git/registrations.js';
import { recordedPath } from '../git/repository.js';
import { treesDirOf } from '../git/trees-dirs.js';
import type { ShellPlace } from './place.js';

export interface SandboxRules {
  place: ShellPlace;
  /** Real paths that can be read and not written. The tree is open, even inside one. */
  closed: string[];
  hidden: string[];
  hasNetwork: boolean;
  /** Files that are open although they are in a closed folder. */
  opened: readonly string[];
}

/** The keys of every profile, and the two ways to have a running hermes do things. */
export function hiddenOf(home: Home): string[] {
  const profiles = path.join(home.root, 'profiles');
  const dirs = new Set([home.dir, home.root, ...namesIn(profiles).map((name) => path.join(profiles, name))]);
  return [...dirs]
    .flatMap((dir) => [envFile({ ...home, dir }), path.join(dir, 'serve.token'), path.join(dir, 'run', 'gateway')])
    .filter(exists)
    .map(realPath);
}

export function closedOf({ workspace, adminDir }: ShellPlace): string[] {
  const { home } = workspace;
  const closed = [configFile(home), path.join(home.dir, 'approved_commands'), path.join(home.dir, 'archive')];
  if (adminDir !== undefined) {
    const { repo } = workspace;
    const trees = adminDirsOf(repo).flatMap((dir) => recordedPath(dir) ?? []);
    closed.push(repo.root, ...repo.treesDirs, ...trees.filter((dir) => !treesDirOf(repo, dir)));
  }
  return closed.filter(exists).map(realPath);
}
