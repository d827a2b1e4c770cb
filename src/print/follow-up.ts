/** What `send`, `check`, `commit`, `sync` and `undo` say, on the command line and in the terminal. */

import { firstFew } from '../base/text.js';
import type { Undone } from '../checkpoint/turns.js';
import type { Committed } from '../follow-up/actions.js';
import { shortOid } from '../git/refs.js';
import type { Synced, SyncReport } from '../land/sync.js';
import { isGood } from '../lane/record.js';
import type { LaneInfo } from '../lane/status.js';
import { subjectOf } from '../lifecycle/commit-work.js';
import type { Published } from '../pull-requests/publish.js';
import type { WorkspaceOptions } from '../worktree/workspace.js';

/** How a lane stands after its check. */
export function describeChecked({ name, status, activity, check, verified, next, diffstat }: LaneInfo): string[] {
  const output =
    check?.passed === false
      ? check.output
          .split('\n')
          .slice(-20)
          .map((line) => `  ${line}`)
      : [];
  const passed = check?.passed
    ? `its check passed${verified ? '' : `, but ${activity ?? 'its tree has files that are not committed'}`}`
    : 'no check was run';
  return [
    isGood(status ?? '')
      ? `${name}${status === 'unchanged' && !diffstat?.files ? ' is unchanged' : ''}: ${passed}.`
      : `${name} ${status}: ${activity}.`,
    ...output,
    ...(next ? [`Next: ${next}`] : []),
  ];
}

export const describeCommitted = ({ name, commit, message }: Committed): string =>
  commit ? `Committed ${shortOid(commit)} in ${name}: ${subjectOf(message ?? '')}` : `${name} has nothing to commit.`;

export const describeSynced = ({ name, status, reason }: Synced): string =>
  status === 'rebased' || status === 'merged'
    ? `${name}: ${status} ${reason}.`
    : status === 'conflict' || status === 'blocked'
      ? `${name} is not synced: ${reason}.`
      : `${name}: ${reason}.`;

export async function adviceAfterSync(
  options: WorkspaceOptions,
  { lanes }: SyncReport,
  wasFixing = false,
): Promise<string[]> {
  const names = lanes.filter(({ status }) => status === 'conflict' && !wasFixing).map(({ name }) => name);
  if (lanes.length === 0) return ['There is no lane to sync.'];
  return (await import('./hand-back.js')).adviceToHandBack(
    options,
    names,
    (words) =>
      `Their trees are as they were. To hand the conflicts to their agents: hermes sync --fix ${words.join(' ')}`,
  );
}

export const describePublished = ({ name, status, url, reason }: Published): string =>
  url ? `${name}: ${status} ${url}` : `${name} is not pushed: ${reason}.`;

export const describeUndone = ({ name, undid, head, files }: Undone & { name: string | null }): string[] => [
  `Undid ${undid}${name ? ` of ${name}` : ''}. HEAD is at ${shortOid(head)}, and ${files.length > 0 ? `these are put back: ${firstFew(files, 8)}` : 'no file had changed'}.`,
  'To take that back, undo again.',
];
