/** Trees inside the checkout fool some tools, in both directions. */
import path from 'node:path';
import { createAtomically, exists } from '../base/files.js';
import { mainFolder, mainGit, type Repository } from '../git/repository.js';
import { isNested } from './places.js';
import type { Workspace } from './workspace.js';

const TEST_FILES = ['test', 'spec'].flatMap((word) => [`*.${word}.*[jt]s`, `*.${word}.[jt]sx`]);

/** How a tool would get a wrong result from the place of the trees, if one would. */
export async function nestingProblem(repo: Repository): Promise<string | undefined> {
  const [main, git] = [mainFolder(repo), mainGit(repo)];
  if (!git || !isNested(repo, repo.treesDir)) return undefined;
  const tracked = await git.fields(['ls-files', '-z', '--', ...TEST_FILES, '*/__tests__/*', 'go.work']);
  const problem = [
    tracked.some((name) => name !== 'go.work') &&
      "a test runner such as Vitest or Jest may collect the trees' tests when you run it there",
    exists(path.join(main, 'node_modules')) && "Node finds the checkout's packages where a tree lacks them",
    exists(path.join(main, 'go.work')) && !tracked.includes('go.work') && "Go finds the checkout's go.work from a tree",
  ].filter(Boolean);
  if (problem.length === 0) return undefined;
  return `Trees are inside the checkout, so ${problem.join(', and ')}. Set worktrees.root in the config, such as to ~/worktrees, to move them out.`;
}

const asked = new WeakSet<Repository>();

/** Once for each repository. */
export async function noteNesting({ repo, tell }: Workspace): Promise<void> {
  if (asked.has(repo)) return;
  asked.add(repo);
  const mark = path.join(repo.stateDir, 'hinted-nesting');
  try {
    const problem = exists(mark) ? undefined : await nestingProblem(repo);
    if (problem && createAtomically(mark, '')) tell('warning', problem);
  } catch {
    // It is only advice.
  }
}
