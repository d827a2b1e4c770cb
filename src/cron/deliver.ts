/** Puts a job's result in the outbox. It is in no chat's conversation. */
import type { Home } from '../config/home.js';
import { findTarget, loadPlatforms } from '../config/platforms.js';
import { loadSettings } from '../config/settings.js';
import { loadRedactor } from '../extension/secrets.js';
import type { Job } from '../session/jobs.js';
import { bold, plain, post } from '../session/outbox.js';
import type { Sql } from '../session/sql.js';
import type { TaskResult } from '../task/task.js';

/** Gives the step that adds it, which belongs in the transaction that ends the run. Throws if the target is no longer configured. */
export async function prepareDelivery(
  home: Home,
  { name, repo }: Job,
  wanted: string,
  { status, answer, error, tree, cleanup }: Partial<Omit<TaskResult, 'status'>> & { status: string },
): Promise<(sql: Sql) => void> {
  const target = findTarget(await loadPlatforms(home), wanted);
  const redact = await loadRedactor({ home, settings: await loadSettings(home, () => {}) }, { dirs: [repo] });
  const spans = [bold(`Job ${name}`), plain(status === 'done' ? '\n' : `: ${status}. ${error ?? ''}`)];
  const footer = tree && !cleanup?.removed ? `Its work is in the tree ${tree}.` : undefined;
  return (sql) => post(sql, target, { spans, markdown: answer, footer }, redact);
}
