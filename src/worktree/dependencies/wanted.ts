/** Whether a tree is to be given dependencies. It is asked at every launch, so it loads none of the code that gives them. */

import path from 'node:path';
import type { DependencyMode } from '../../config/settings.js';
import { mainFolder } from '../../git/repository.js';
import type { Workspace } from '../workspace.js';
import type { Ecosystem, ProjectFiles } from './project.js';
import { activeVenv, isVenv, VENV_NAMES } from './python-sites.js';

export function dependencyMode({ repoSettings, settings }: Workspace): DependencyMode {
  return repoSettings?.dependencies ?? settings.worktrees.dependencies;
}

export function mayHaveDependencies({ repo }: Workspace, { names }: ProjectFiles): boolean {
  const hasVenv = VENV_NAMES.some((name) => isVenv(path.join(mainFolder(repo), name)));
  return names.length > 0 || hasVenv || activeVenv() !== undefined;
}

/** Commands that would discard what a tree was given, or fail on it. Others, such as `pip install`, work on top of it. */
const INSTALLS: Record<Ecosystem, RegExp> = {
  node: /\b(npm|pnpm|yarn|bun)\b[^;&|\n]*\s(ci|i|install|clean-install)(\s|;|$)|\byarn(\s+--\S+)*\s*([;&|\n]|$)|\bnode_modules(?!\/\.bin)/,
  python: /\buv\s+venv\b|\b(ln|cp|rsync)\s[^;&|\n]*venv\b/,
};

export function installsItself(setup: readonly string[], ecosystem: Ecosystem): boolean {
  return setup.some((command) => INSTALLS[ecosystem].test(command));
}
