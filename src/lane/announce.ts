import { fire } from '../hooks/fire.js';
import type { Workspace } from '../worktree/workspace.js';
import type { LaneRecord } from './record.js';

/** An attempt is only part of a lane, and an interactive session goes on after its turn. */
export function announceEnd(workspace: Workspace, record: LaneRecord): LaneRecord {
  const { name, kind, status = 'failed', reason = null, branch, head = null, usage, diffstat = null } = record;
  if (kind === 'attempt' || kind === 'session') return record;
  fire(workspace, 'lane:end', {
    ...{ repo: workspace.repo.root, name, kind, status, reason, branch, head, usage, diffstat },
    ...{ session_id: record.session ?? null, duration_s: record.duration_ms / 1000, answer: record.answer || null },
  });
  return record;
}
