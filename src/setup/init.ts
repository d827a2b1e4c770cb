/** `hermes init`: proposes a repository's settings, writes them, and proves them in a scratch tree. */

import fs from 'node:fs';
import path from 'node:path';
import { HermesError } from '../base/errors.js';
import { exists, lstatIfAny } from '../base/files.js';
import { saveSettingsFile, withSettings } from '../config/edit.js';
import { loadRepoSettings, REPO_SETTINGS } from '../config/settings.js';
import { loadRedactor } from '../extension/secrets.js';
import { resolveCommit } from '../git/refs.js';
import { mainFolder } from '../git/repository.js';
import { readTree } from '../git/status.js';
import { CheckTree } from '../land/check-tree.js';
import { commitHooksIn } from '../lane/commit.js';
import type { CheckResult } from '../lane/record.js';
import { recover } from '../sweep/recover.js';
import { withScratchTree } from '../worktree/build.js';
import { offerOf, readinessAt, toOffer } from '../worktree/dependencies/offer.js';
import { rememberApproval } from '../worktree/hooks.js';
import { INCLUDE_FILE } from '../worktree/include.js';
import { type Proposal, propose } from '../worktree/proposal.js';
import { openWorkspace, type Workspace, type WorkspaceOptions } from '../worktree/workspace.js';

export interface InitOptions extends WorkspaceOptions {
  /** In place of the proposed check, and of one that the repository has. */
  check?: string[];
  /** Gets the text of each file that is to be written, by name, and every command that will run. */
  confirm(files: Record<string, string>, commands: string[]): Promise<boolean>;
  signal?: AbortSignal;
}

export interface InitReport extends Proposal {
  written: string[];
  /** `null` if there is no check. */
  result: CheckResult | null;
  /** Whether the check fails once the tree's code is broken. `null` if that was not tried. */
  tests_own_code: boolean | null;
}

export async function initRepository(options: InitOptions): Promise<InitReport> {
  const opened = await openWorkspace(options);
  const { repo, repoSettings } = opened;
  const commit = repo.main && (await resolveCommit(repo.git.at(repo.main.gitDir), 'HEAD'));
  if (!repo.main || !commit)
    throw new HermesError('not-found', 'There is no checkout with a commit, so there is nothing to propose from.');
  const top = repo.main.path;
  const tracked = [...(await readTree(repo.git, commit)).keys()];
  const proposal = await propose(opened, commit, tracked);
  const has = (key: 'setup' | 'check'): string[] | undefined =>
    repoSettings?.[key].length ? repoSettings[key] : undefined;
  const [setup, check] = [has('setup') ?? proposal.setup, options.check ?? has('check') ?? proposal.check];
  const include = exists(path.join(top, INCLUDE_FILE)) ? [] : proposal.include;
  const changes: [string, unknown][] = Object.entries({ setup, check }).filter(
    ([key, value]) => value.length > 0 && String(value) !== String(has(key as 'setup')),
  );
  if (repoSettings?.commitHooks === undefined && commitHooksIn(repo, top).length > 0)
    changes.push(['commit_hooks', true]);
  const files = {
    ...(changes.length > 0 && {
      [REPO_SETTINGS]: withSettings(path.join(top, REPO_SETTINGS), Object.fromEntries(changes)),
    }),
    ...(include.length > 0 && { [INCLUDE_FILE]: `${include.join('\n')}\n` }),
  };
  const installs = toOffer(await readinessAt(opened, commit, setup), setup)
    .filter(({ gets }) => gets)
    .map(offerOf);
  const hooks = [
    ...installs,
    ...(['setup', 'check'] as const).map((kind) => ({ kind, commands: { setup, check }[kind] })),
  ];
  if (
    !(await options.confirm(
      files,
      hooks.flatMap(({ commands }) => commands),
    ))
  )
    throw new HermesError('failed', 'Nothing was changed.', {
      hint: 'Pass --yes to write and run this without a question.',
    });

  for (const [name, text] of Object.entries(files)) {
    fs.mkdirSync(path.dirname(path.join(top, name)), { recursive: true });
    saveSettingsFile(path.join(top, name), text, lstatIfAny(path.join(top, name)) ? undefined : 0o644);
  }
  for (const hook of hooks) if (hook.commands.length > 0) rememberApproval(opened, hook);
  const workspace = { ...opened, repoSettings: await loadRepoSettings(top, () => {}) };
  const report = { setup, check, include, written: Object.keys(files), result: null, tests_own_code: null };
  return check.length === 0
    ? report
    : { ...report, ...(await prove(workspace, commit, tracked, check, options.signal)) };
}

const SOURCE = /\.([cm]?[jt]sx?|py|rs|go|rb|java|c|cpp)$/;

/** Tests, and the settings and scripts that run them. To break these would fail the check wherever it took the code from. */
const NOT_UNDER_TEST =
  /(^|\/)(\.|(tests?|specs?|__tests__|scripts)\/|test[_.-]|(conftest|setup|noxfile|check)\.\w+$)|[._](test|spec|config)[._-]/;

async function prove(
  workspace: Workspace,
  commit: string,
  tracked: readonly string[],
  check: readonly string[],
  signal?: AbortSignal,
): Promise<Pick<InitReport, 'result' | 'tests_own_code'>> {
  const { tell } = workspace;
  const redact = await loadRedactor(workspace, { dirs: [mainFolder(workspace.repo)] });
  await recover(workspace, { wait: false });
  return withScratchTree(workspace, commit, async (staged) => {
    const checkTree = new CheckTree(workspace, staged, redact, signal);
    try {
      tell('info', `Checking in a scratch tree: ${check.join('; ')}`);
      const result = (await checkTree.check(commit, check)) ?? null;
      const sources = tracked
        .filter((name) => SOURCE.test(name) && !NOT_UNDER_TEST.test(name))
        .map((name) => path.join(staged.path, name));
      if (!result?.passed || sources.length === 0) return { result, tests_own_code: null };
      tell('info', "It passes. Checking that it fails once the tree's code is broken.");
      const broken = await checkTree.check(commit, check, () => {
        for (const file of sources) if (lstatIfAny(file)?.isFile()) fs.writeFileSync(file, ') broken on purpose (\n');
      });
      return { result, tests_own_code: broken?.passed === false };
    } finally {
      await checkTree.close();
    }
  });
}
