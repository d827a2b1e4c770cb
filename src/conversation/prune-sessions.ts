/** Deletes conversations that have long been idle, unless someone may still come back to their work. */

import { readSaved } from '../archive/catalog.js';
import { messageOf } from '../base/errors.js';
import { exists } from '../base/files.js';
import { count, DAY_MS, HOUR_MS } from '../base/text.js';
import type { Settings } from '../config/settings.js';
import { branchesInUse } from '../git/registrations.js';
import { openRepository } from '../git/repository.js';
import type { Session, SessionStore } from '../session/store.js';
import { busyThreads } from '../session/turns.js';
import { pruneImages } from './prune-images.js';

export interface SessionPruning {
  dry_run: boolean;
  deleted: { id: string; title: string | null }[];
  kept: { id: string; title: string | null; reason: string }[];
}

/** A conversation counts as one, however often it was compressed. An import is idle from the day of its import. */
const IDLE_SINCE =
  'SELECT thread FROM sessions GROUP BY thread HAVING max(max(active_at, coalesce(imported_at, 0))) < ?';

export async function pruneIdleSessions(
  store: SessionStore,
  days: number,
  occasion: 'automatic' | 'asked' | 'dry-run',
): Promise<SessionPruning> {
  const dryRun = occasion === 'dry-run';
  const cutoff = Date.now() - days * DAY_MS;
  const repositories = new Map<string, ReturnType<typeof lookInto>>();
  const whyTreeKeeps = async ({ repo, tree, dir, branch }: Session): Promise<string | undefined> => {
    if (!repo || !tree) return undefined;
    if (exists(dir)) return 'its tree exists';
    // It may have moved, or be on a disk that is not mounted.
    if (!exists(repo)) return occasion === 'automatic' ? 'its repository is missing' : undefined;
    const looking = repositories.get(repo) ?? lookInto(repo);
    repositories.set(repo, looking);
    const { archived, inUse } = await looking;
    if (branch && inUse.has(branch)) return `its branch is ${inUse.get(branch)}`;
    return archived.has(tree) ? 'its tree is archived' : undefined;
  };
  const candidates = new Map<Session, string | undefined>();
  for (const { thread } of store.all<{ thread: string }>(IDLE_SINCE, cutoff)) {
    const session = store.tipOf(thread);
    const unsure = (error: unknown): string => `its repository cannot be read: ${messageOf(error)}`;
    if (session) candidates.set(session, await whyTreeKeeps(session).catch(unsure));
  }

  const report: SessionPruning = { dry_run: dryRun, deleted: [], kept: [] };
  if (candidates.size === 0) return report;
  store.atomically(() => {
    const threads = (text: string, ...values: unknown[]): Set<string> =>
      new Set(store.all<{ thread: string }>(text, ...values).map(({ thread }) => thread));
    const [idle, pinned] = [threads(IDLE_SINCE, cutoff), threads('SELECT thread FROM sessions WHERE pinned')];
    const busy = new Set(busyThreads(store));
    for (const [{ id, title, thread }, byTree] of candidates) {
      const reason = pinned.has(thread)
        ? 'it is pinned'
        : busy.has(thread) || !idle.has(thread)
          ? 'it is in use'
          : byTree;
      if (reason) report.kept.push({ id, title, reason });
      else report.deleted.push({ id, title });
      if (!reason && !dryRun) store.deleteThread(thread);
    }
  });
  return report;
}

async function lookInto(root: string): Promise<{ archived: Set<string>; inUse: Map<string, string> }> {
  const repo = await openRepository(root);
  const [saved, inUse] = await Promise.all([readSaved(repo), branchesInUse(repo)]);
  return { archived: new Set(saved.filter(({ kind }) => kind === 'archive').map(({ name }) => name)), inUse };
}

const LAST_PRUNED = 'sessions-pruned-at';

/** At most once in `sessions.min_interval_hours`. Never throws. */
export async function pruneSessionsIfDue(
  store: SessionStore,
  { sessions, origins }: Settings,
  tell: (level: 'info' | 'warning', message: string) => void,
): Promise<void> {
  const { autoPrune, retentionDays, minIntervalHours } = sessions;
  const isAmount = (value: unknown): value is number =>
    typeof value === 'number' && value > 0 && Number.isFinite(value);
  if (autoPrune === false) return;
  try {
    const interval = (isAmount(minIntervalHours) ? minIntervalHours : 24) * HOUR_MS;
    const isDue = (): boolean => Math.abs(Date.now() - (store.recall<number>(LAST_PRUNED) ?? 0)) >= interval;
    const problems = {
      auto_prune: autoPrune !== true && 'true or false',
      retention_days: !isAmount(retentionDays) && 'a number above 0',
      min_interval_hours: !isAmount(minIntervalHours) && 'a number above 0',
    };
    for (const [key, wanted] of Object.entries(problems).filter(([, problem]) => problem)) {
      throw new Error(`${origins?.[`sessions.${key}`]}: sessions.${key} must be ${wanted}.`);
    }
    if (!isDue()) return;
    store.remember(LAST_PRUNED, Date.now());
    const { deleted } = await pruneIdleSessions(store, Number(retentionDays), 'automatic');
    pruneImages(store);
    if (deleted.length > 0)
      tell('info', `Deleted ${count(deleted.length, 'session')} that had been idle for ${retentionDays} days.`);
  } catch (error) {
    tell('warning', `Old sessions were not pruned. ${messageOf(error)}`);
  }
}
