/** Commits a lane's work. With `commit_hooks`, the repository's hooks run, confined like a check, since they may run an agent's code. */

import path from 'node:path';
import { createAtomically, exists } from '../base/files.js';
import { shellWord } from '../base/text.js';
import { capture } from '../checkpoint/capture.js';
import { REPO_SETTINGS } from '../config/settings.js';
import { asUser } from '../git/commits.js';
import { treeGit } from '../git/registrations.js';
import type { Repository } from '../git/repository.js';
import { readFullStatus } from '../git/status.js';
import type { Committing } from '../lifecycle/commit-work.js';
import { commitWork, subjectOf } from '../lifecycle/commit-work.js';
import { hooksFolder, hooksIn } from '../worktree/git-hooks.js';
import { runCommands } from './check.js';
import { noteHead, saveHead } from './head.js';
import type { Job } from './job.js';
import type { CheckResult } from './record.js';
import { isLeftover, listLeftovers } from './uncommitted.js';

/** Stands as the `command` of a hook's refusal. */
export const HOOKED_COMMIT = 'git commit';

class Refused extends Error {
  readonly result: CheckResult;

  constructor(result: CheckResult) {
    super();
    this.result = { ...result, command: HOOKED_COMMIT };
  }
}

export const commitHooksIn = (repo: Repository, checkout: string): string[] =>
  hooksIn(hooksFolder(repo, checkout)).filter((name) => name === 'pre-commit' || name === 'commit-msg');

/** Returns the refusal of a commit hook, if there is one. */
export async function commitTurn(job: Job, subject: string, isFollowUp: boolean): Promise<CheckResult | undefined> {
  const { open, recorder } = job;
  const { name, diffstat } = recorder.record;
  const isMerging = job.unresolved && exists(path.join(open.tree.adminDir, 'MERGE_HEAD'));
  const first = subjectOf(recorder.redact(subject));
  const usual = (isFollowUp && diffstat?.files ? subjectOf(`Follow up: ${first}`) : first) || name;
  const result = await commitLaneWork(job, (isMerging ? job.mergeMessage : await job.messageFor?.(open.tree)) || usual);
  if ('passed' in result) {
    await noteHead(job);
    recorder.add({ type: 'checked', check: result });
    return result;
  }
  await saveHead(job, result.head);
  if (recorder.record.check?.command === HOOKED_COMMIT) recorder.add({ type: 'check-dropped' });
  if (!result.isClean || recorder.record.leftovers) await listLeftovers(job);
  return undefined;
}

/** Gives the new head, or a hook's refusal. After a refusal the index is as it was. */
async function commitLaneWork(
  job: Job,
  message: string,
): Promise<Awaited<ReturnType<typeof commitWork>> | CheckResult> {
  const {
    workspace,
    open: { tree },
    recorder: { record },
  } = job;
  const { repo, repoSettings, tell } = workspace;
  const committing: Committing = {
    ...{ message, branch: record.branch, keptOut: record.kept_out, merging: job.unresolved !== undefined },
    isLeftover: (file) => isLeftover(record, tree, file),
  };
  if (!repoSettings?.commitHooks) {
    const result = await commitWork(workspace, tree, committing);
    if (
      repoSettings?.commitHooks === undefined &&
      result.head !== tree.head &&
      commitHooksIn(repo, tree.path).length > 0 &&
      createAtomically(path.join(repo.stateDir, 'hinted-commit-hooks'), '')
    )
      tell(
        'warning',
        `Our commits skip this repository's commit hooks. To run them, set \`commit_hooks: true\` in ${REPO_SETTINGS}.`,
      );
    return result;
  }
  const git = treeGit(repo, tree);
  const hasEdits = async (): Promise<boolean> => (await readFullStatus(git)).unstaged.length > 0;
  const attempt = (...flags: string[]): ReturnType<typeof commitWork> =>
    commitWork(workspace, tree, { ...committing, commitStaged: () => commitWithHooks(job, message, flags) });
  const { index } = await capture(workspace, tree);
  try {
    // A formatter may edit files and then refuse, or edit them and let the commit pass without the edits.
    const result = await attempt().catch(async (error: unknown) => {
      if (error instanceof Refused && (await hasEdits())) return attempt();
      throw error;
    });
    return (await hasEdits()) ? await attempt('--amend', '--no-verify') : result;
  } catch (error) {
    if (!committing.merging) await git.text(['reset', '--quiet', index, '--', '.']);
    if (error instanceof Refused) return error.result;
    throw error;
  }
}

async function commitWithHooks(
  { workspace, open, recorder, signal }: Job,
  message: string,
  flags: readonly string[],
): Promise<void> {
  const identity = (asUser(workspace.repo).config ?? []).flatMap((setting) => ['-c', setting]);
  const commit = ['git', ...identity, 'commit', '--quiet', '--cleanup=whitespace', ...flags, '--message'];
  const command = [...commit, message.replaceAll('\0', '')].map(shellWord).join(' ');
  const output = recorder.output();
  const checking = { env: open.env, redact: recorder.redact, signal, onOutput: output.add };
  const result = await runCommands(workspace, open.tree, [command], checking).finally(output.end);
  if (result?.passed === false) throw new Refused(result);
}
