/** The `delegate` tool: children in trees of their own, which hand back branches. */

import pLimit from 'p-limit';
import type { AgentEvent } from '../agent/events.js';
import type { Usage } from '../agent/messages.js';
import { addUsage } from '../agent/messages.js';
import type { Approve } from '../agent/tools/tool.js';
import { messageOf } from '../base/errors.js';
import { randomHex } from '../base/files.js';
import { count } from '../base/text.js';
import { resolveCommit } from '../git/refs.js';
import { gitDirOf } from '../git/repository.js';
import type { Turn } from '../lane/driver.js';
import { approveInLane } from '../lane/questions.js';
import { newRecord } from '../lane/record.js';
import { LaneRecorder } from '../lane/recorder.js';
import { withLane } from '../lane/with-lane.js';
import { subjectOf } from '../lifecycle/commit-work.js';
import type { TurnOutcome } from '../session/turns.js';
import { baseOf } from '../worktree/base.js';
import type { Workspace } from '../worktree/workspace.js';
import type { Place, SessionContext } from './context.js';
import { secretSourcesOf } from './context.js';
import { Conversation, type Listeners } from './conversation.js';
import type { FixedSettings } from './fixed-settings.js';
import { createSessionAt, folderInOwnTree } from './working-folder.js';

const AT_ONCE = 4;

export interface Delegation {
  context: SessionContext;
  workspace: Workspace;
  fixed: FixedSettings;
  listeners: Listeners;
  /** How many children the present turn has had, at any depth. */
  children: number;
  /** What those have spent. */
  spent: Usage;
}

/** `undefined` at the depth where an agent may have no children. */
export function delegateFrom(delegation: Delegation, dir: string, depth = 0): Place['delegate'] {
  const { maxChildren, maxDepth } = delegation.context.settings.delegation;
  if (depth >= maxDepth) return undefined;
  return async (tasks, signal) => {
    const room = maxChildren - delegation.children;
    if (tasks.length > room)
      throw new Error(`This turn may start ${count(room, 'more child', 'more children')}, so none was started.`);
    delegation.children += tasks.length;
    const head = await resolveCommit(delegation.workspace.repo.git.at(gitDirOf(dir) ?? dir), 'HEAD');
    if (!head) throw new Error('There is no commit for a child to start from.');
    // A person can answer one question at a time.
    const inTurn = pLimit(1);
    const { approve } = delegation.listeners;
    const ask: Approve | undefined =
      approve && ((request, stop) => inTurn(() => !stop.aborted && approve(request, stop)));
    return pLimit(AT_ONCE).map(tasks, (task) =>
      runChild(delegation, { task, head, depth, signal, ask }).catch((error: unknown) => ({
        status: 'failed',
        error: messageOf(error),
      })),
    );
  };
}

interface Child {
  task: string;
  head: string;
  depth: number;
  signal: AbortSignal;
  ask: Approve | undefined;
}

async function runChild(delegation: Delegation, { task, head, depth, signal, ask }: Child): Promise<object> {
  const { context, workspace, fixed, listeners } = delegation;
  const record = newRecord(`subagent-${randomHex(8)}`, 'subagent', workspace.repo.branchPrefix);
  const [base, sparse] = [baseOf("its parent's commit", head, 'given'), fixed.own_tree?.sparse];
  const run = async (turn: Turn): Promise<TurnOutcome> => {
    listeners.onEvent?.({ type: 'notice', text: `Started ${record.name}: ${subjectOf(task)}` });
    const folder = folderInOwnTree(turn.workspace, turn.open);
    const own = { ...fixed, own_tree: { base, sparse } };
    const { thread } = createSessionAt(context, folder, own, 'subagent', record.created_at);
    const onEvent = (event: AgentEvent): void => {
      turn.onEvent(event);
      // What a child spends is part of its parent's cost, and counts against its budget.
      if (event.type === 'usage') delegation.spent = addUsage(delegation.spent, event.usage);
      if (event.type === 'usage' || event.type === 'step') listeners.onEvent?.(event);
    };
    const place = { ...folder.place, delegate: delegateFrom(delegation, folder.place.dir, depth + 1) };
    const conversation = new Conversation(context, thread, place, {
      onEvent,
      onDelta: (delta) => recorder.onDelta(delta),
      approve: ask && approveInLane(recorder, ask),
    });
    recorder.openSession(thread, conversation.inbox);
    return conversation.send(turn.prompt(), turn.signal).finally(() => conversation.close());
  };
  const recorder = new LaneRecorder(workspace, record).open();
  const options = { workspace, secrets: secretSourcesOf(context), prompt: task, commitAs: task, signal };
  const tree = { recorder, base, sparse, judge: true };
  const { ending, outcome, error, left } = await withLane({ ...options, tree }, { takesPrompts: true, run });
  recorder.end(ending);
  const isBroken = error !== undefined && ending.status === 'failed';
  return {
    status: isBroken ? 'failed' : (outcome?.status ?? 'interrupted'),
    answer: outcome?.answer,
    error: isBroken ? ending.reason : outcome?.error,
    branch: left?.cleanup?.branch_deleted ? null : left?.branch,
    commits: left?.commits.map(({ subject }) => subject),
    changed_files: left?.changed_files,
  };
}
