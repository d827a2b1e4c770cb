/** Runs a lane's check in its tree, and sees to what that leaves there. */

import { firstFew } from '../base/text.js';
import { capture } from '../checkpoint/capture.js';
import { changeCheckout } from '../checkpoint/change.js';
import { readSteps } from '../git/changes.js';
import { editTree } from '../git/index-copy.js';
import { treeGit } from '../git/registrations.js';
import { readStatus } from '../git/status.js';
import { roomFor } from '../worktree/slots.js';
import { scratchParent, withScratch } from '../worktree/workspace.js';
import { runChecks } from './check.js';
import { commitTurn } from './commit.js';
import { saveHead } from './head.js';
import type { Job } from './job.js';
import type { CheckResult } from './record.js';
import { listLeftovers, readUnsavedWork } from './uncommitted.js';

/**
 * A check that passes may have edited tracked files, as a formatter does, and so may a person meanwhile. What passed is
 * then not the commit, so the edits are committed and checked. If they come again, they are only the check's output.
 */
export async function checkUntilSettled(job: Job, commands: readonly string[]): Promise<CheckResult | undefined> {
  const { workspace, open, recorder } = job;
  const git = treeGit(workspace.repo, open.tree);
  const hasEdits = async (): Promise<boolean> =>
    recorder.record.leftovers !== undefined && (await readStatus(git, { untracked: 'no' })).changed.length > 0;
  const [first, { head = '' }] = [await runCheck(job, commands), recorder.record];
  if (!first?.passed || job.commitAs === undefined || !(await hasEdits())) return first;
  recorder.log('Files were edited during the check, so that is committed and checked too.');
  const refusal = await commitTurn(
    { ...job, unresolved: undefined, messageFor: undefined },
    'Take the edits that were made during the check',
    false,
  );
  if (refusal) return refusal;
  const second = await runCheck(job, commands);
  if (!second?.passed || !(await hasEdits())) return second;
  await git.text(['reset', '--quiet', head, '--']);
  await saveHead(job, head);
  recorder.add({ type: 'checked', check: first });
  await listLeftovers(job);
  return first;
}

function waitForRoom({ workspace, recorder, signal, pauseClock }: Job): Promise<() => void> {
  const text = `waits its turn, since limits.checks is ${workspace.settings.limits.checks}`;
  const onWait = (): void => recorder.doing(text);
  return roomFor('checks', workspace, { signal, onWait }).finally(pauseClock?.());
}

async function runCheck(job: Job, commands: readonly string[]): Promise<CheckResult | undefined> {
  const { workspace, open, recorder, signal } = job;
  const unsaved = job.commitAs === undefined ? await readUnsavedWork(workspace.repo, recorder.record, open.tree) : [];
  recorder.add({ type: 'check-started', checked_with: unsaved.length > 0 ? unsaved : undefined });
  const output = recorder.output();
  try {
    const checking = { env: open.env, redact: recorder.redact, signal, onOutput: output.add };
    const free = await waitForRoom(job);
    const check = await runChecks(workspace, open.tree, commands, checking).finally(free).finally(output.end);
    recorder.add({ type: 'checked', check });
    return check;
  } finally {
    await open.stopLeftovers();
    // With no commit to come, an edit of a tracked file stays somebody's work, whether the check made it or a person.
    const edited =
      job.commitAs === undefined
        ? (await readStatus(treeGit(workspace.repo, open.tree), { untracked: 'no' })).changed
        : [];
    const work = edited.filter((file) => !unsaved.includes(file) && !recorder.record.leftovers?.[file]);
    if (work.length > 0) recorder.add({ type: 'check-started', checked_with: [...unsaved, ...work] });
    await listLeftovers(job);
  }
}

/**
 * A check that lost its process may have left files, and edits that it meant to take back. Neither is committed. An
 * edit may as well be a person's, so `undo` brings it back.
 */
export async function clearUpAfterLostCheck(job: Job): Promise<void> {
  const [
    {
      workspace,
      open: { tree },
      recorder: { record },
    },
    at,
  ] = [job, Date.now()];
  const { repo, tell } = workspace;
  const now = await capture(workspace, tree);
  const steps = await readSteps(repo.git, now.index, now.files);
  const edits = steps
    .filter(({ file, before }) => before && !record.checked_with?.includes(file))
    .map(({ file, before }) => ({ file, entry: before }));
  // Only where it is resumed. Somebody who sends a follow-up or commits has seen the tree since.
  if (edits.length > 0 && job.checkOnly && job.commitAs !== undefined && job.check?.length) {
    const files = await withScratch(scratchParent(repo), (scratch) => editTree(repo.git, now.files, edits, scratch));
    await changeCheckout(
      workspace,
      tree,
      now,
      { head: now.head, branch: now.branch, index: now.index, files },
      { before: 'check', at },
    );
    tell(
      'warning',
      `${tree.name}: put back ${firstFew(edits.map(({ file }) => file))}, which a check that was cut short may have edited. \`hermes undo ${tree.name}\` returns the edits.`,
    );
  }
  const left = await listLeftovers(job, true);
  if (left.length > 0)
    tell('warning', `${tree.name}: not committed, as a check that was cut short may have made it: ${firstFew(left)}.`);
}
