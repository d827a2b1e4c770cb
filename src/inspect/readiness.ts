/** Whether a new tree would be a working copy. Changes nothing. */
import path from 'node:path';
import { exists } from '../base/files.js';
import { count, firstFew } from '../base/text.js';
import { mainFolder } from '../git/repository.js';
import { GITLINK, readTree } from '../git/status.js';
import { offerOf, readinessAt, toOffer } from '../worktree/dependencies/offer.js';
import { hooksFolder, hooksIn, ownHooksFolder } from '../worktree/git-hooks.js';
import { isApproved } from '../worktree/hooks.js';
import { nestingProblem } from '../worktree/nesting.js';
import type { Workspace } from '../worktree/workspace.js';

export type Finding = string | { warning: string };

/** For a tree that starts from that commit. */
export async function describeReadiness(workspace: Workspace, commit: string): Promise<Finding[]> {
  const { repo, repoSettings } = workspace;
  const [main, setup] = [mainFolder(repo), repoSettings?.setup ?? []];
  const [projects, entries, nesting] = await Promise.all([
    readinessAt(workspace, commit, setup),
    readTree(repo.git, commit),
    nestingProblem(repo),
  ]);
  const ofProjects = projects.map((one): Finding | undefined => {
    const { why, gets, project } = one;
    if (!why) return gets && `a new tree gets its own ${gets}`;
    if (toOffer([one], setup).length === 0)
      return { warning: `A new tree is ready only if the repository's setup installs its dependencies: ${why}.` };
    if (isApproved(workspace, offerOf(one))) return `a new tree runs \`${project.install}\`: ${why}`;
    const remedy =
      workspace.settings.terminal.backend === 'ssh'
        ? '`hermes worktree approve`'
        : `\`${project.install}\` in an up-to-date checkout, or \`hermes init\``;
    return { warning: `A new tree would not be ready: ${why}. Run ${remedy}.` };
  });
  const empty = [...entries].filter(([name, { mode }]) => mode === GITLINK && !exists(path.join(main, name, '.git')));
  const [hooks, folder] = [hooksIn(hooksFolder(repo, main)), ownHooksFolder(repo)];
  const absent = folder ? hooks.map((name) => `${folder}/${name}`).filter((name) => !entries.has(name)) : [];
  const ignored =
    repo.main && absent.length > 0
      ? await repo.git
          .at(repo.main.gitDir, main)
          .lines(['check-ignore', '--', ...absent], { allow: [1], config: ['core.quotePath=false'] })
      : [];
  const lost = absent.filter((name) => !ignored.includes(name));
  const findings = [
    ...ofProjects,
    empty.length > 0 && {
      warning: `The submodule ${firstFew(empty.map(([name]) => name))} would be empty. Run \`git submodule update --init --recursive\`.`,
    },
    lost.length > 0
      ? { warning: `The git hook ${firstFew(lost)} would not be in a new tree. Commit and push it.` }
      : hooks.length > 0 && `${count(hooks.length, 'git hook')} in effect there too`,
    nesting && { warning: nesting },
  ].flatMap((finding) => finding || []);
  return findings.length > 0 ? findings : ['a new tree needs nothing but its files'];
}
