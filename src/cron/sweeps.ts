/** The scheduled sweep of every repository that a profile has made a tree in. */
import path from 'node:path';
import { HermesError, messageOf } from '../base/errors.js';
import { HOUR_MS, MINUTE_MS } from '../base/text.js';
import { type Home, privateFolder } from '../config/home.js';
import type { Settings } from '../config/settings.js';
import { acquire } from '../process/mutex.js';
import type { Sql } from '../session/sql.js';
import { knownRepositories } from '../worktree/known-repos.js';
import { type Notice, openWorkspace } from '../worktree/workspace.js';

const EVERY_MS = 6 * HOUR_MS;
/** A round that was cut short is taken up again after this long. */
const AFTER_A_CRASH_MS = 10 * MINUTE_MS;
const LAST_SWEEP = 'last-sweep';

export interface SweepRound {
  /** ISO 8601. */
  started_at: string;
  /** `null` while it runs, or if it was cut short. */
  finished_at: string | null;
  freed_mb: number;
  repos: { repo: string; removed: number; archived: number; freed_mb: number; errors: string[] }[];
}

export const lastSweep = (sql: Sql): SweepRound | undefined => sql.recall(LAST_SWEEP);

/** Unix milliseconds. */
export function nextSweepAt(sql: Sql): number {
  const last = lastSweep(sql);
  const started = Date.parse(last?.started_at ?? '');
  // A start in the future means that the clock has been set back.
  if (!last || !(started <= Date.now() + MINUTE_MS)) return Date.now();
  return started + (last.finished_at ? EVERY_MS : AFTER_A_CRASH_MS);
}

export interface SweepContext {
  home: Home;
  settings: Settings;
  onNotice?: (notice: Notice) => void;
  /** Stops it between two trees. */
  signal?: AbortSignal;
}

/** `undefined` if it is not due, or another process is at it. */
export async function sweepIfDue(sql: Sql, context: SweepContext): Promise<SweepRound | undefined> {
  const { home, signal } = context;
  if (nextSweepAt(sql) > Date.now()) return undefined;
  const letGo = await acquire(path.join(privateFolder(home.dir, 'run'), 'locks', 'sweeps'), 0).catch(
    (error: unknown) => {
      if (!(error instanceof HermesError && error.code === 'busy')) throw error;
    },
  );
  try {
    if (!letGo || nextSweepAt(sql) > Date.now()) return undefined;
    const roots = knownRepositories(home);
    const round: SweepRound = { started_at: new Date().toISOString(), finished_at: null, freed_mb: 0, repos: [] };
    sql.remember(LAST_SWEEP, round);
    for (const root of roots) if (!signal?.aborted) round.repos.push(await sweepOne(root, context));
    round.freed_mb = Math.round(round.repos.reduce((sum, { freed_mb }) => sum + freed_mb, 0) * 100) / 100;
    if (!signal?.aborted) round.finished_at = new Date().toISOString();
    sql.remember(LAST_SWEEP, round);
    return round;
  } finally {
    letGo?.();
  }
}

async function sweepOne(
  repo: string,
  { home, settings, onNotice, signal }: SweepContext,
): Promise<SweepRound['repos'][number]> {
  try {
    const workspace = await openWorkspace(
      { repo, home: home.root, profile: home.profile ?? undefined, onNotice },
      settings,
    );
    // What is left at that path may lie inside another repository, which nobody asked us to sweep.
    if (workspace.repo.root !== repo) throw new Error(`${repo} is no longer a repository of its own.`);
    const { sweepUnattended } = await import('../sweep/background.js');
    const { sweep = [], freed_mb = 0, errors = [] } = (await sweepUnattended(workspace, true, signal)) ?? {};
    const gone = sweep.filter(({ ref }) => ref);
    const archived = gone.filter(({ action }) => action === 'archive-remove').length;
    return { repo, removed: gone.length, archived, freed_mb, errors };
  } catch (error) {
    return { repo, removed: 0, archived: 0, freed_mb: 0, errors: [messageOf(error)] };
  }
}
