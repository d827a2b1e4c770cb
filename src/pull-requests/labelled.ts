/** Which labelled issues get a lane now: those that somebody with write access has labelled, within the limits. */

import path from 'node:path';
import { readJsonIfSound, writeAtomically } from '../base/files.js';
import { DAY_MS, dollars } from '../base/text.js';
import { laneOfIssue } from '../batch/plan.js';
import type { PullRequestSettings } from '../config/settings.js';
import type { Forge } from '../forge/forge.js';
import type { Repository } from '../git/repository.js';
import { spendingOf } from '../lane/budget.js';
import { followingReset } from '../lane/following.js';
import { readRecords } from '../lane/read-log.js';
import { isBusy, type LaneRecord } from '../lane/record.js';
import { addEvents } from '../lane/write-log.js';
import { lanesOfIssues } from '../run/issue-lanes.js';
import { type Workspace, withLock } from '../worktree/workspace.js';
import { askForPerson } from './messages.js';
import { markOf } from './news.js';
import type { FollowContext } from './round.js';

/** By issue. It outlasts the lane's record, so that an issue which stays labelled does not get another. */
type Ledger = Record<string, { labelling: string; at: number; has_begun?: boolean }>;

const ledgerFile = (repo: Repository): string => path.join(repo.stateDir, 'labelled.json');

const readLedger = (repo: Repository): Ledger => readJsonIfSound<{ issues: Ledger }>(ledgerFile(repo))?.issues ?? {};

function note(repo: Repository, issue: number, change: Partial<Ledger[string]>): Promise<void> {
  return withLock(repo, 'labelled', async () => {
    const issues = readLedger(repo);
    const changed = { ...issues, [issue]: { ...issues[issue], ...change } };
    writeAtomically(ledgerFile(repo), JSON.stringify({ version: 1, issues: changed }), { durable: true });
  });
}

/** Once its lane has a record. */
export const noteBegun = (repo: Repository, issue: number): Promise<void> => note(repo, issue, { has_begun: true });

/** Those that a label has started. */
export function labelledAmong(repo: Repository, records: readonly LaneRecord[]): LaneRecord[] {
  const ledger = readLedger(repo);
  return records.filter(
    ({ name, spec, kind, created_at }) =>
      kind === 'batch' &&
      spec?.issue &&
      name === laneOfIssue(spec.issue) &&
      created_at >= (ledger[spec.issue]?.at ?? Number.POSITIVE_INFINITY),
  );
}

/** Its process was killed or stopped, or it failed before its model had answered. */
export const wasCutShort = ({ status, reason, following, pull, usage, head, base, answer }: LaneRecord): boolean =>
  !following?.ended &&
  !pull &&
  ((status === 'cancelled' && reason !== 'it was stopped') ||
    (status === 'failed' && usage.total_tokens === 0 && !answer && (head ?? base?.commit) === base?.commit));

/** It has ended with nothing to open a pull request for. */
export const hasGotNowhere = (record: LaneRecord): boolean =>
  !record.pull &&
  !record.following?.ended &&
  !isBusy(record.state) &&
  /^(unchanged|failed|timed-out)$/.test(record.status ?? '') &&
  !wasCutShort(record);

/** Whoever gave the label may not be at this machine. It can be repeated. */
export async function tellIssue({ drivers, forge, report }: FollowContext, record: LaneRecord): Promise<void> {
  const [{ name, reason, answer, ended_at }, issue] = [record, record.spec?.issue ?? 0];
  const [stuck, mark] = [drivers.redact(reason ?? 'its agent has changed nothing'), markOf(`${name}.${ended_at}`)];
  if (!(await forge.comments(issue)).some(({ body }) => body.includes(mark)))
    await forge.reply(issue, `${drivers.redact(askForPerson('the label is given anew', stuck, answer))}\n\n${mark}`);
  addEvents(drivers.workspace, record, followingReset({ stuck }));
  report({ name, event: 'needs-person', detail: stuck });
}

const isOpen = ({ state, status, following, pull }: LaneRecord): boolean =>
  !following?.ended && state !== 'landed' && (isBusy(state) || pull !== undefined || status !== 'unchanged');

/** `starting` are those that this process has chosen, and that may have no record yet. */
export async function chooseIssues(
  workspace: Workspace,
  forge: Forge,
  { label, maxLanes, maxCost = 0, dailyCost }: PullRequestSettings & { label: string },
  starting: ReadonlySet<number>,
): Promise<{ issue: number; resume: boolean }[]> {
  const { repo, tell } = workspace;
  const [ledger, records] = [readLedger(repo), await readRecords(repo)];
  const own = labelledAmong(repo, records);
  // A new labelling gives these another go.
  const stuck = new Map(
    own.flatMap((one) => (hasGotNowhere(one) && one.following?.stuck ? [[one.spec?.issue, one] as const] : [])),
  );
  const settled = new Set(own.map(({ spec }) => spec?.issue).filter((issue) => !stuck.has(issue)));
  const issues = (await forge.labelledIssues(label)).filter(
    ({ number }) => !starting.has(number) && !settled.has(number),
  );
  const taken = await lanesOfIssues(workspace, issues, (one) => stuck.get(one.spec?.issue)?.name !== one.name);
  const unrecorded = [...starting].filter((number) => !settled.has(number)).length;
  const today = own.filter(({ ended_at = Date.now(), state }) => isBusy(state) || Date.now() - ended_at < DAY_MS);
  // A lane that is at work may still spend all that it is allowed.
  const spent = today.reduce((sum, one) => sum + Math.max(spendingOf(one).cost, isBusy(one.state) ? maxCost : 0), 0);
  const chosen: { issue: number; resume: boolean }[] = [];
  for (const { number } of issues.filter((one) => !taken.has(one.number))) {
    const [more, earlier] = [unrecorded + chosen.length, stuck.get(number)];
    const limit =
      own.filter((one) => isOpen(one) && one !== earlier).length + more >= maxLanes
        ? `${maxLanes} of their lanes are open (pull_requests.max_lanes)`
        : spent + more * maxCost >= dailyCost &&
          `their lanes have spent or may spend ${dollars(dailyCost)} in a day (pull_requests.daily_cost)`;
    if (limit) {
      if (earlier) continue;
      tell('warning', `Issues with the label ${label} wait, since ${limit}.`);
      break;
    }
    const labelling = await forge.labelling(number, label);
    if (!labelling || (ledger[number]?.labelling === labelling.id && ledger[number]?.has_begun)) continue;
    if (await forge.canWrite(labelling)) {
      const at = earlier ? ledger[number]?.at : Date.now();
      await note(repo, number, { labelling: labelling.id, at, has_begun: false });
      chosen.push({ issue: number, resume: earlier !== undefined && earlier.status !== 'unchanged' });
    } else
      tell(
        'warning',
        `Issue #${number} gets no lane, since ${labelling.author}, who labelled it, has no write access.`,
      );
  }
  return chosen;
}
