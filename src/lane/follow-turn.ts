import type { TurnResult } from '../agent/agent.js';
import { readHead } from '../git/registrations.js';
import type { LaneTree } from '../lifecycle/leave.js';
import type { Redact } from '../process/secrets.js';
import { ownerName } from '../session/owners.js';
import { readTreeRecord } from '../worktree/tree-record.js';
import type { Workspace } from '../worktree/workspace.js';
import { announceEnd } from './announce.js';
import { isTreeOf } from './overview.js';
import { endedAs, forgetLane, type LaneRecord, newRecord, readRecord } from './record.js';
import { LaneRecorder } from './recorder.js';

export interface Followed extends Pick<LaneRecord, 'kind' | 'session' | 'agent'> {
  prompt: string;
  redact: Redact;
}

/** Shows one turn in a tree of its own as a lane, so that `status`, `logs`, `stop` and `land --all` know of it. */
export async function followTurn<T extends TurnResult>(
  workspace: Workspace,
  tree: LaneTree,
  { kind, session, agent, prompt, redact }: Followed,
  turn: (recorder?: LaneRecorder) => Promise<T>,
): Promise<T> {
  const [{ repo }, began] = [workspace, Date.now()];
  let recorder: LaneRecorder;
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
    recorder = new LaneRecorder(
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
  recorder.log(prompt.replace(/^/gm, '> '));
  let ending = endedAs('failed');
  try {
    const result = await turn(recorder);
    const head = (await readHead(repo.git.at(tree.adminDir)).catch(() => undefined))?.head ?? undefined;
    const done = head === tree.base.commit ? 'unchanged' : 'passed';
    const status = result.status === 'done' ? done : result.status === 'interrupted' ? 'cancelled' : 'failed';
    ending = { ...endedAs(status, result.error), head, answer: result.answer };
    if (result.answer) recorder.log(result.answer);
    return result;
  } finally {
    announceEnd(
      workspace,
      recorder.close({ ...ending, duration_ms: recorder.record.duration_ms + Date.now() - began }),
    );
  }
}
