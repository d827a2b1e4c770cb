/** The `delegate` tool: children in trees of their own, which hand back branches. */
import pLimit from 'p-limit';
import type { AgentEvent } from '../agent/events.js';
import type { Approve } from '../agent/tools/tool.js';
import { messageOf } from '../base/errors.js';
import { randomHex } from '../base/files.js';
import { count } from '../base/text.js';
import { resolveCommit } from '../git/refs.js';
import { gitDirOf } from '../git/repository.js';
import { followTurn } from '../lane/follow-turn.js';
import { commitWork, subjectOf } from '../lifecycle/commit-work.js';
import { setUpTree } from '../lifecycle/open-tree.js';
import { baseOf } from '../worktree/base.js';
import { checkOutTree } from '../worktree/create.js';
import type { Workspace } from '../worktree/workspace.js';
import type { Place, SessionContext } from './context.js';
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
  const { context, fixed, listeners } = delegation;
  const name = `subagent-${randomHex(8)}`;
  const tell: Workspace['tell'] = (level, message) => level === 'warning' && delegation.workspace.tell(level, message);
  const workspace = { ...delegation.workspace, tell, approveHook: undefined };
  const began = Date.now();
  const tree = await checkOutTree(workspace, {
    name,
    base: baseOf("its parent's commit", head, 'given'),
    cone: fixed.own_tree?.sparse,
    signal,
  });
  const lane = await setUpTree(workspace, tree, { signal });
  let outcome: object;
  try {
    listeners.onEvent?.({ type: 'notice', text: `Started ${name}: ${subjectOf(task)}` });
    const folder = folderInOwnTree(workspace, lane);
    const session = createSessionAt(
      context,
      folder,
      { ...fixed, own_tree: { ...fixed.own_tree, base: tree.base } },
      'subagent',
      began,
    );
    const place = { ...folder.place, delegate: delegateFrom(delegation, tree.path, depth + 1) };
    const redact = await new Conversation({ ...context, warn() {} }, session.thread, place, {}).redactor();
    const { status, answer, error } = await followTurn(
      workspace,
      tree,
      { kind: 'subagent', session: session.thread, prompt: task, redact },
      async (recorder) => {
        const onEvent = (event: AgentEvent): void => {
          recorder?.onEvent(event);
          // What a child spends counts against its parent's budget.
          if (event.type === 'usage' || event.type === 'step') listeners.onEvent?.(event);
        };
        const approve: Approve | undefined =
          ask && recorder ? (...question) => recorder.whileAsking(ask, ...question) : ask;
        const stop = recorder ? AbortSignal.any([signal, recorder.signal]) : signal;
        const conversation = new Conversation(context, session.thread, place, { onEvent, approve });
        recorder?.steerInto(conversation.inbox);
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
