/** What is known of a lane that git does not know. It is in the git directory, so it needs no database or daemon. */

import fs from 'node:fs';
import path from 'node:path';
import { completeUsage, noUsage, type Usage } from '../agent/messages.js';
import { lstatIfAny, namesIn, readJsonIfSound, writeAtomically } from '../base/files.js';
import { MINUTE_MS } from '../base/text.js';
import type { AgentFlags } from '../conversation/fixed-settings.js';
import { DEFAULT_BRANCH_PREFIX, type Repository } from '../git/repository.js';
import { liveness, parseIdentity } from '../process/identity.js';
import type { QueuePlace } from '../remote/address.js';
import type { Base } from '../worktree/base.js';
import { lanesFolder } from '../worktree/lane-files.js';

export type LaneStatus = 'passed' | 'failed' | 'unchanged' | 'timed-out' | 'cancelled' | 'skipped';

const BUSY_STATES = ['queued', 'working', 'waiting-for-approval', 'checking'] as const;
/** `idle` is a tree in which no agent of ours has worked. */
export type LaneState = (typeof BUSY_STATES)[number] | 'done' | 'failed' | 'cancelled' | 'skipped' | 'landed' | 'idle';

export const isBusy = (state: LaneState): boolean => BUSY_STATES.some((one) => one === state);

export interface CheckResult {
  /** The one that failed, or else the last. */
  command: string;
  passed: boolean;
  exit_code: number | null;
  /** The end of it. */
  output: string;
}

export interface Diffstat {
  files: number;
  added: number;
  deleted: number;
}

/** One lane of a run, with every default filled in. */
export interface LaneSpec {
  /** As the file has it. A name that was made up may get a number to tell it from an older lane's. */
  key: string;
  named: boolean;
  prompt?: string;
  command?: string[];
  agent: string;
  flags: Omit<AgentFlags, 'apiKey'>;
  /** Keys. */
  needs: string[];
  check: string[];
  /** It names no check, so the repository's applies. */
  repository_check?: boolean;
  retries: number;
  attempts: number;
  timeout_ms?: number;
  max_tokens?: number;
  max_cost?: number;
  sparse?: string[];
}

interface Queued extends QueuePlace {
  round: string;
  /** The parts of its log that have been copied. */
  logged: number;
  /** The run's total time, and when that is up, in Unix milliseconds. */
  time?: string;
  until?: number;
  /** It has ended there, so any further work on it is done here. */
  is_back?: boolean;
  /** Its branch here could not be moved to its result, and is still to be. */
  is_behind?: boolean;
}

export interface LaneRecord {
  version: 1;
  name: string;
  /** `batch` and its `attempt`s are from `hermes run`. A `task` is any other finite run. */
  kind: 'batch' | 'attempt' | 'task' | 'session' | 'subagent' | 'background';
  /** Unix milliseconds. */
  created_at: number;
  state: LaneState;
  status?: LaneStatus;
  reason?: string;
  activity?: string;
  /** For a best-of-N lane, its best attempt's. */
  tree: string;
  tree_id?: string;
  branch: string;
  /** What its tree started from: the run's base, or the results of its needs. */
  base?: Base;
  /** Where its branch was when it last finished, or landed. */
  head?: string;
  /** When `land --fix` began a merge in its tree that is not finished, by the clock of its files. */
  merged_at?: number;
  /** Paths in its tree that were ignored, or submodules, until `land --fix` merged trunk in. They are never committed. */
  kept_out?: string[];
  /** When it last ended. Unix milliseconds. */
  ended_at?: number;
  /** Names. */
  needs: string[];
  usage: Usage;
  duration_ms: number;
  owner?: string;
  /** Its agent takes messages while it works. */
  steerable?: boolean;
  /** The tokens that mark its processes. */
  markers?: string[];
  /** The thread of its session. */
  session?: string;
  /** For a lane with no `spec`, if it is not the built-in one. */
  agent?: string;
  answer?: string;
  check?: CheckResult;
  diffstat?: Diffstat;
  run?: { id: string; base: Base; position: number };
  /** Less its secrets. */
  spec?: LaneSpec;
  /** How far it got, and how often it has been sent back. */
  phase?: 'setup' | 'adopted' | 'agent' | 'check';
  retried?: number;
  /** A best-of-N lane's attempts, best first. */
  attempts?: string[];
  archive?: string;
  pushed?: string;
  pull_request?: string;
  /** For a lane that was sent to other machines. */
  queue?: Queued;
  /** The worker that has it, or had it last. */
  worker?: string;
  /** On a worker: the queue and the result job that it was run for, until its tree has been reclaimed. */
  served?: { queue: string; result: string; isDelivered?: boolean; tries?: number };
}

/** It is on a queue, and goes on without the process that sent it. */
export const isAway = ({ state, queue }: LaneRecord): boolean => isBusy(state) && queue !== undefined && !queue.is_back;

export const hasCommits = ({ head, base }: Pick<LaneRecord, 'head' | 'base'>): boolean =>
  Boolean(head) && head !== base?.commit;

export const recordFile = (repo: Repository, name: string): string => path.join(lanesFolder(repo), `${name}.json`);
export const logFileOf = (repo: Repository, name: string): string => path.join(lanesFolder(repo), `${name}.log`);
/** A file `NAME` asks that lane to stop, and `NAME,ANY` holds a message for its agent. Whoever heeds one deletes it. */
export const requestsFolder = (repo: Repository): string => path.join(lanesFolder(repo), '.requests');

export function newRecord(name: string, kind: LaneRecord['kind'], branchPrefix: string): LaneRecord {
  const blank = { needs: [], usage: noUsage(), duration_ms: 0 };
  return {
    version: 1,
    name,
    kind,
    created_at: Date.now(),
    state: 'queued',
    tree: name,
    branch: branchPrefix + name,
    ...blank,
  };
}

/** The `branch_prefix` under which the lane began. It keeps that, whatever the setting is now. */
export function branchPrefixOf({ branch, tree }: LaneRecord): string {
  return branch.endsWith(tree) && branch !== tree ? branch.slice(0, -tree.length) : DEFAULT_BRANCH_PREFIX;
}

export function writeRecord(repo: Repository, record: LaneRecord): void {
  fs.mkdirSync(lanesFolder(repo), { recursive: true });
  writeAtomically(recordFile(repo, record.name), JSON.stringify(record), { mode: 0o600 });
}

export function forgetLane(repo: Repository, name: string): void {
  for (const file of [recordFile(repo, name), logFileOf(repo, name)]) fs.rmSync(file, { force: true });
}

const SILENCE_MS = 5 * MINUTE_MS;

/** One whose process has died reads as cancelled. */
export async function readRecord(repo: Repository, name: string): Promise<LaneRecord | undefined> {
  const record = readJsonIfSound<LaneRecord>(recordFile(repo, name));
  if (record?.version !== 1 || record.name !== name) return undefined;
  record.usage = completeUsage(record.usage);
  if (!isBusy(record.state) || isAway(record)) return record;
  const owner = parseIdentity(record.owner ?? '');
  const state = owner ? await liveness(owner) : 'dead';
  const silence = Date.now() - (lstatIfAny(recordFile(repo, name))?.mtimeMs ?? 0);
  if (state === 'alive' || (state === 'elsewhere' && silence < SILENCE_MS)) return record;
  // It may have finished between the two looks.
  const last = readJsonIfSound<LaneRecord>(recordFile(repo, name)) ?? record;
  return isBusy(last.state) && last.owner === record.owner
    ? { ...last, state: 'cancelled', status: 'cancelled', reason: 'its process died' }
    : last;
}

/** Oldest first. */
export async function readRecords(repo: Repository): Promise<LaneRecord[]> {
  const names = namesIn(lanesFolder(repo)).flatMap((file) => /^(.+)\.json$/.exec(file)?.[1] ?? []);
  const records = await Promise.all(names.map((name) => readRecord(repo, name)));
  return records
    .filter((record) => record !== undefined)
    .sort(
      (a, b) =>
        a.created_at - b.created_at || (a.run?.position ?? 0) - (b.run?.position ?? 0) || (a.name < b.name ? -1 : 1),
    );
}

const STATES: Record<LaneStatus, LaneState> = {
  passed: 'done',
  unchanged: 'done',
  failed: 'failed',
  'timed-out': 'failed',
  cancelled: 'cancelled',
  skipped: 'skipped',
};

export const endedAs = (status: LaneStatus, reason?: string): Partial<LaneRecord> => ({
  status,
  state: STATES[status],
  reason,
  activity: undefined,
});

export const isGood = (status?: string): boolean => status === 'passed' || status === 'unchanged';
