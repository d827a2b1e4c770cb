/** What is offered where the main checkout has no install to give. */

import type { HookRequest, Workspace } from '../workspace.js';
import { filesOfCommit } from './project.js';
import type { Unsupplied } from './supply.js';
import { dependencyMode, installsItself, mayHaveDependencies } from './wanted.js';

/** A `setup` that only runs the project's scripts needs the dependencies. Any other may well install them its own way. */
const onlyRunsScripts = (setup: readonly string[]): boolean =>
  setup.every((command) => /^(npm|pnpm|yarn|bun) run [\w:.-]+$/.test(command.trim()));

/** Those of the projects whose install is ours to offer, given the repository's `setup`. */
export const toOffer = <T>(projects: readonly T[], setup: readonly string[]): readonly T[] =>
  onlyRunsScripts(setup) ? projects : [];

export const offerOf = ({ project }: Pick<Unsupplied, 'project'>): HookRequest => ({
  kind: 'setup',
  commands: [project.install],
  origin: 'its manifests and lock files',
});

export function notReady({ project, why }: Unsupplied, remedy = 'let hermes do so: `hermes worktree approve`'): string {
  return `Not ready: ${why}. Run \`${project.install}\` in the tree, or ${remedy}.`;
}

export interface Readiness extends Partial<Pick<Unsupplied, 'why'>>, Pick<Unsupplied, 'project'> {
  /** The topmost folder that a tree would be given. */
  gets?: string;
}

/** How each project would fare in a tree of that commit. It leaves out those that `setup` installs, and changes nothing. */
export async function readinessAt(
  workspace: Workspace,
  commit: string,
  setup: readonly string[],
): Promise<Readiness[]> {
  if (dependencyMode(workspace) === 'off') return [];
  const files = await filesOfCommit(workspace.repo, commit);
  if (!mayHaveDependencies(workspace, files)) return [];
  const projects = (await import('./supply.js')).projectsIn(workspace, files);
  return Promise.all(
    projects
      .filter(({ ecosystem }) => !installsItself(setup, ecosystem))
      .map(async (project) => {
        const source =
          workspace.settings.terminal.backend === 'ssh'
            ? 'the other host has no dependencies installed'
            : await project.source();
        return typeof source === 'string' ? { project, why: source } : { project, gets: source[0]?.to };
      }),
  );
}

export async function unsuppliedAt(
  workspace: Workspace,
  commit: string,
  setup: readonly string[],
): Promise<Unsupplied[]> {
  return (await readinessAt(workspace, commit, setup)).flatMap(({ project, why }) => (why ? { project, why } : []));
}

/** The installs that a tree of that commit would be offered. */
export async function offersAt(workspace: Workspace, commit: string): Promise<HookRequest[]> {
  const setup = workspace.repoSettings?.setup ?? [];
  return toOffer(await unsuppliedAt(workspace, commit, setup), setup).map(offerOf);
}
