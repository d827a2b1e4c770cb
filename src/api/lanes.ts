/** Looking at lanes, and reaching one that is at work. */

import type { Conflicts } from '../lane/conflicts.js';
import { currentLanes, findLanes, readOverview } from '../lane/overview.js';
import { readRecord } from '../lane/read-log.js';
import { isAway, type Question } from '../lane/record.js';
import { askToStop, sendAnswer, sendMessage } from '../lane/requests.js';
import type { DiffOptions } from '../lane/show.js';
import { copyDiff, copyLog } from '../lane/show.js';
import { describeLane, describeNow, examineLanes, type LaneInfo, refreshPullRequests } from '../lane/status.js';
import { catchUp, whileCurrent } from '../remote/catch-up.js';
import { openWorkspace, type WorkspaceOptions } from '../worktree/workspace.js';

export interface LaneListing {
  repo: string;
  lanes: LaneInfo[];
  /** Lanes whose changes could not be read, or whose record is damaged. */
  errors: string[];
}

export async function listLanes(options: WorkspaceOptions = {}): Promise<LaneListing> {
  const workspace = await openWorkspace(options);
  await catchUp(workspace);
  const overview = await readOverview(workspace);
  await refreshPullRequests(workspace, overview);
  const findings = await examineLanes(workspace, overview);
  return {
    repo: workspace.repo.root,
    lanes: currentLanes(overview).map((lane) => describeLane(lane, findings)),
    errors: findings.errors,
  };
}

export interface ConflictReport extends Conflicts {
  repo: string;
  trunk: string | null;
  /** Lanes that could not be compared. */
  errors: string[];
}

/** Among all lanes, or those in `lanes`. Uncommitted work counts, and nothing is changed. */
export async function findLaneConflicts(
  options: WorkspaceOptions & { lanes?: readonly string[] } = {},
): Promise<ConflictReport> {
  const workspace = await openWorkspace(options);
  await catchUp(workspace);
  const overview = await readOverview(workspace);
  const named = options.lanes?.length ? findLanes(overview, options.lanes) : undefined;
  const { conflicts, overlaps, order, errors } = await examineLanes(workspace, overview, named);
  return { repo: workspace.repo.root, trunk: overview.trunk?.branch ?? null, conflicts, overlaps, order, errors };
}

/** Returns once it has stopped. Its work stays. */
export async function stopLane(name: string, options: WorkspaceOptions = {}): Promise<LaneInfo & { stopped: boolean }> {
  const workspace = await openWorkspace(options);
  const record = await readRecord(workspace.repo, name);
  const stopped = await whileCurrent(workspace, () => askToStop(workspace, name), record && isAway(record));
  return { ...(await describeNow(workspace, name)), stopped };
}

/** Answers the lane's `question`: an approval with `yes` or `no`. With an `id`, a later question is left alone. */
export async function answerLane(
  name: string,
  answer: string,
  options: WorkspaceOptions & { id?: string } = {},
): Promise<Question> {
  return sendAnswer(await openWorkspace(options), name, answer, options.id);
}

export async function steerLane(name: string, text: string, options: WorkspaceOptions): Promise<void> {
  return sendMessage(await openWorkspace(options), name, text);
}

export async function readLaneLog(
  name: string,
  options: WorkspaceOptions & { follow?: boolean; signal?: AbortSignal },
  write: (text: string) => void,
): Promise<void> {
  const workspace = await openWorkspace(options);
  return whileCurrent(workspace, () => copyLog(workspace, name, options, write));
}

export async function diffLane(
  name: string,
  options: WorkspaceOptions & DiffOptions,
  write: (bytes: Buffer) => void,
): Promise<void> {
  const workspace = await openWorkspace(options);
  await catchUp(workspace);
  return copyDiff(workspace, name, options, write);
}
