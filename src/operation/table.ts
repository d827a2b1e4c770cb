/** The work that can be given to a process of its own. Each is one call of the library, and says how that went as the CLI would. */

import type { Approve } from '../agent/tools/tool.js';
import { restoreTree } from '../api/archives.js';
import { checkLanes, type FollowUpOptions, sendToLane, syncLanes, undoTurn } from '../api/follow-up.js';
import { openPullRequests } from '../api/pull-requests.js';
import { launchTask } from '../api/run.js';
import { tally } from '../batch/report.js';
import { landFrom } from '../land/land.js';
import { dismissLane } from '../lane/dismiss.js';
import { isGood } from '../lane/record.js';
import type { LaneInfo } from '../lane/status.js';
import { refuseIfChanged } from '../lane/version.js';
import { describeChecked, describePublished, describeSynced, describeUndone } from '../print/follow-up.js';
import { describeLanding, describeLandings, describePruning, describeRestored } from '../print/reports.js';
import { launchLanes } from '../run/run-lanes.js';
import { pruneAsPreviewed } from '../sweep/preview.js';
import { openWorkspace, type Workspace } from '../worktree/workspace.js';

export interface OperationContext {
  options: FollowUpOptions;
  version: string;
  /** Called when trees are about to be made. */
  onLaunch(workspace: Workspace): Promise<void>;
  /** Its text is stored or has its place in line, so whoever asked need wait no longer. Its end implies that. */
  begin(lanes?: string[]): void;
  /** Whether it waits for another turn to end. */
  onWaiting(isWaiting: boolean): void;
  /** Asks whoever started it. It is for a session that has no lane to ask through. */
  approve: Approve;
}

export interface OperationResult {
  ok: boolean;
  lines: string[];
}

interface Named {
  name: string;
}

const afterCheck = (lane: LaneInfo): OperationResult => ({
  ok: isGood(lane.status ?? ''),
  lines: describeChecked(lane).slice(0, 1),
});

export const OPERATIONS = {
  async start(
    {
      prompts,
      base,
      jobs,
      ...defaults
    }: { prompts: string[]; agent?: string; base?: string; attempts?: number; jobs?: number },
    { options, begin, onLaunch }: OperationContext,
  ): Promise<OperationResult> {
    const onPlanned = (workspace: Workspace, names: string[]): Promise<void> => {
      begin(names);
      return onLaunch(workspace);
    };
    const { ok, lanes, errors } = await launchLanes(
      { ...options, lanes: prompts, base, jobs, defaults },
      { onPlanned },
    );
    return { ok, lines: [`Lanes: ${tally(lanes)}.`, ...errors] };
  },

  async send(
    { name, text, check }: Named & { text: string; check?: string[] },
    { options, begin, onWaiting }: OperationContext,
  ): Promise<OperationResult> {
    const onQueued = (mustWait: boolean): void => {
      onWaiting(mustWait);
      begin();
    };
    return afterCheck(await sendToLane(name, text, { ...options, check, onQueued, onStarted: () => onWaiting(false) }));
  },

  async check({ name }: Named, { options }: OperationContext): Promise<OperationResult> {
    return afterCheck((await checkLanes([name], options)).lanes[0] as LaneInfo);
  },

  async sync({ name, fix }: Named & { fix?: boolean }, { options }: OperationContext): Promise<OperationResult> {
    const { ok, lanes } = await syncLanes({ ...options, lanes: [name], fix });
    return { ok, lines: lanes.map(describeSynced) };
  },

  async undo({ name, redo }: Named & { redo?: boolean }, { options }: OperationContext): Promise<OperationResult> {
    return { ok: true, lines: describeUndone(await undoTurn(name, { ...options, redo })).slice(0, 1) };
  },

  async publish({ name }: Named, { options }: OperationContext): Promise<OperationResult> {
    const { ok, lanes } = await openPullRequests([name], options);
    return { ok, lines: lanes.map(describePublished) };
  },

  /** What was shown of each lane is what lands: its uncommitted work too, and nothing that came during a wait for another landing. */
  async land(
    { shown, fix }: { shown: [name: string, version: string][]; fix?: boolean },
    { options }: OperationContext,
  ): Promise<OperationResult> {
    const beforeLanding = async (): Promise<void> => refuseIfChanged(await openWorkspace(options), shown);
    const report = await landFrom(undefined, {
      ...options,
      lanes: shown.map(([name]) => name),
      fix,
      commit: true,
      beforeLanding,
    });
    const told = report.lanes.filter(({ status }) => status !== 'landed' || report.lanes.length === 1);
    return {
      ok: report.ok,
      lines: [describeLandings(report), ...told.map((one) => describeLanding(one)), ...report.errors],
    };
  },

  async dismiss({ name }: Named, { options }: OperationContext): Promise<OperationResult> {
    const removed = await dismissLane(await openWorkspace(options), name);
    return {
      ok: true,
      lines: [`Put away ${name}.${removed.length > 0 ? ' It can be restored from the Disk screen.' : ''}`],
    };
  },

  async prune({ version }: { version: string }, { options }: OperationContext): Promise<OperationResult> {
    const report = await pruneAsPreviewed(await openWorkspace(options), version, options.signal);
    return {
      ok: report.errors.length === 0,
      lines: [...describePruning({ ...report, preserved: [] }), ...report.errors],
    };
  },

  async restore({ name }: Named, { options }: OperationContext): Promise<OperationResult> {
    const restored = await restoreTree(name, options);
    const missing = restored.missing.map((file) => `${file} could not be brought back.`);
    return { ok: missing.length === 0, lines: [describeRestored(restored), ...restored.notes, ...missing] };
  },

  async continue(
    { session, text }: { session: string; text: string },
    { options, version, begin, approve }: OperationContext,
  ): Promise<OperationResult> {
    const task = { ...options, resume: session, prompt: text, approve, onEvent: () => begin() };
    const { status, error } = await launchTask(task, { version });
    return {
      ok: status === 'done',
      lines: [status === 'done' ? 'The agent has answered.' : (error ?? 'The turn was interrupted.')],
    };
  },
};
