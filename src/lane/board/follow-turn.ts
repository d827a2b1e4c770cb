import type { TurnResult } from '../../agent/agent.js';
import { readHead } from '../../git/registrations.js';
import type { Redact } from '../../process/secrets.js';
import { ownerName } from '../../session/owners.js';
import { readTreeRecord } from '../../worktree/tree-record.js';
import type { Workspace } from '../../worktree/workspace.js';
import type { LaneTree } from '../leave.js';
import { announceEnd } from './announce.js';
import { isTreeOf } from './lanes.js';
import { endedAs, forgetLane, type LaneRecord, newRecord, readRecord } from './record.js';
import { Tracker } from './tracker.js';

export interface Followed extends Pick<LaneRecord, 'kind' | 'session' | 'agent'> {
  prompt: string;
  redact: Redact;
}

/** Shows one turn in a tree of its own as a lane, so that `status`, `logs`, `stop` and `land --all` know of it. */
export async function followTurn<T extends TurnResult>(
  workspace: Workspace,
  tree: LaneTree,
  { kind, session, agent, prompt, redact }: Followed,
  turn: (tracker?: Tracker) => Promise<T>,
): Promise<T> {
  const [{ repo }, began] = [workspace, Date.now()];
  let tracker: Tracker;
  try {
    const earlier = await readRecord(repo, tree.name);
    const tree_id = readTreeRecord(tree.adminDir).id;
    const isSame =
      earlier !== undefined && (earlier.queue?.is_back ? isTreeOf(earlier, tree) : earlier.tree_id === tree_id);
    if (!isSame) forgetLane(repo, tree.name);
    const record = isSame
      ? earlier
      : { ...newRecord(tree.name, kind, repo.branchPrefix), tree_id, base: tree.base, session, agent };
    const anew = { state: 'working', status: undefined, reason: undefined, check: undefined } as const;
    tracker = new Tracker(
      repo,
      {
        ...record,
        ...anew,
        ...(record.kind === 'session' && { session }),
        branch: tree.branch ?? record.branch,
        owner: await ownerName(),
      },
      redact,
    );
  } catch {
    return turn();
  }
  tracker.log(prompt.replace(/^/gm, '> '));
  let ending = endedAs('failed');
  try {
    const result = await turn(tracker);
    const head = (await readHead(repo.git.at(tree.adminDir)).catch(() => undefined))?.head ?? undefined;
    const done = head === tree.base.commit ? 'unchanged' : 'passed';
    const status = result.status === 'done' ? done : result.status === 'interrupted' ? 'cancelled' : 'failed';
    ending = { ...endedAs(status, result.error), head, answer: result.answer };
    if (result.answer) tracker.log(result.answer);
    return result;
  } finally {
    announceEnd(workspace, tracker.close({ ...ending, duration_ms: tracker.record.duration_ms + Date.now() - began }));
  }
}
