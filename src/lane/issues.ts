/** Gives an agent the issues that its user has mentioned. */
import type { KnownIssue, Reading } from '../forge/issue-text.js';
import { mentionsIn } from '../forge/mentions.js';
import type { Workspace } from '../worktree/workspace.js';
import type { LaneRecorder } from './recorder.js';

/** Returns what to add to `text`. Only the first prompt of a lane can say which issues it closes. */
export async function issuesFor(
  workspace: Workspace,
  text: string,
  reading: Reading,
  recorder?: LaneRecorder,
): Promise<string> {
  const mentions = mentionsIn(text);
  if (mentions.length === 0) return '';
  const { data, issues } = await (await import('../forge/issue-text.js')).readMentioned(
    workspace,
    text,
    mentions,
    reading,
  );
  const redacted = issues.map((one): KnownIssue => ({ ...one, title: recorder?.redact(one.title) ?? one.title }));
  if (reading.isFirst && issues.length > 0) recorder?.add({ type: 'issues-read', issues: redacted });
  return data;
}
