/** The `delegate` tool: children in trees of their own, which hand back branches. */
import pLimit from 'p-limit';
import type { AgentEvent } from '../agent/events.js';
import type { Approve } from '../agent/tools/tool.js';
import { messageOf } from '../base/errors.js';
import { randomHex } from '../base/files.js';
import { count } from '../base/text.js';
import { resolveCommit } from '../git/refs.js';
import { gitDirOf } from '../git/repository.js';
import { baseOf } from '../worktree/base.js';
import { checkOutTree } from '../worktree/create.js';
import type { Workspace } from '../worktree/workspace.js';
import { followTurn } from './board/follow-turn.js';
import type { Cast, Place } from './cast.js';
import { commitWork, subjectOf } from './commit-work.js';
import { Conversation, type Listeners } from './conversation.js';
import type { Frozen } from './frozen.js';
import { settleIn } from './lane.js';
import { createSessionAt, seatInOwnTree } from './seat.js';

const AT_ONCE = 4;

export interface Family {
  cast: Cast;
  workspace: Workspace;
  frozen: Frozen;
  listeners: Listeners;
  /** How many children the present turn has had, at any depth. */
  born: number;
}

/** `undefined` at the depth where an agent may have no children. */
export function delegateFrom(family: Family, dir: string, depth = 0): Place['delegate'] {
  const { maxChildren, maxDepth } = family.cast.settings.delegation;
  if (depth >= maxDepth) return undefined;
  return async (tasks, signal) => {
    const room = maxChildren - family.born;
    if (tasks.length > room)
      throw new Error(`This turn may start ${count(room, 'more child', 'more children')}, so none was started.`);
    family.born += tasks.length;
    const head = await resolveCommit(family.workspace.repo.git.at(gitDirOf(dir) ?? dir), 'HEAD');
    if (!head) throw new Error('There is no commit for a child to start from.');
    // A person can answer one question at a time.
    const inTurn = pLimit(1);
    const { approve } = family.listeners;
    const ask: Approve | undefined =
      approve && ((request, stop) => inTurn(() => !stop.aborted && approve(request, stop)));
    return pLimit(AT_ONCE).map(tasks, (task) =>
      runChild(family, { task, head, depth, signal, ask }).catch((error: unknown) => ({
        status: 'failed',
        error: messageOf(error),
      })),
    );
  };
}

interface Errand {
  task: string;
  head: string;
  depth: number;
  signal: AbortSignal;
  ask: Approve | undefined;
}

async function runChild(family: Family, { task, head, depth, signal, ask }: Errand): Promise<object> {
  const { cast, frozen, listeners } = family;
  const name = `subagent-${randomHex(8)}`;
  const tell: Workspace['tell'] = (level, message) => level === 'warning' && family.workspace.tell(level, message);
  const workspace = { ...family.workspace, tell, approveHook: undefined };
  const began = Date.now();
  const tree = await checkOutTree(workspace, {
    name,
    base: baseOf("its parent's commit", head, 'given'),
    cone: frozen.own_tree?.sparse,
    signal,
  });
  const lane = await settleIn(workspace, tree, { signal });
  let outcome: object;
  try {
    listeners.onEvent?.({ type: 'notice', text: `Started ${name}: ${subjectOf(task)}` });
    const seat = seatInOwnTree(workspace, lane);
    const session = createSessionAt(
      cast,
      seat,
      { ...frozen, own_tree: { ...frozen.own_tree, base: tree.base } },
      'subagent',
      began,
    );
    const place = { ...seat.place, delegate: delegateFrom(family, tree.path, depth + 1) };
    const redact = await new Conversation({ ...cast, warn() {} }, session.thread, place, {}).redactor();
    const { status, answer, error } = await followTurn(
      workspace,
      tree,
      { kind: 'subagent', session: session.thread, prompt: task, redact },
      async (tracker) => {
        const onEvent = (event: AgentEvent): void => {
          tracker?.onEvent(event);
          // What a child spends counts against its parent's budget.
          if (event.type === 'usage' || event.type === 'step') listeners.onEvent?.(event);
        };
        const approve: Approve | undefined =
          ask && tracker ? (...question) => tracker.whileAsking(ask, ...question) : ask;
        const stop = tracker ? AbortSignal.any([signal, tracker.signal]) : signal;
        const conversation = new Conversation(cast, session.thread, place, { onEvent, approve });
        tracker?.steerInto(conversation.inbox);
        const turn = await conversation.send(task, stop).finally(() => conversation.close());
        await lane.stopLeftovers();
        await commitWork(workspace, tree, { branch: tree.branch ?? '', message: subjectOf(redact(task)) });
        return turn;
      },
    );
    outcome = { status, answer, error };
  } catch (error) {
    outcome = { status: 'failed', error: messageOf(error) };
  }
  const { branch, commits, changed_files, cleanup } = await lane.end();
  return {
    ...outcome,
    branch: cleanup?.branch_deleted ? null : branch,
    commits: commits.map(({ subject }) => subject),
    changed_files,
  };
}
