/**
 * Reads a lane's log: one event on each line. A log can be long, so its writer also keeps a summary, which is the
 * record as of some byte. A reader starts from there, or from the first line if the summary is of no use.
 */

import fs from 'node:fs';
import { completeUsage } from '../agent/messages.js';
import { lstatIfAny, readIfAny } from '../base/files.js';
import { MINUTE_MS } from '../base/text.js';
import type { Repository } from '../git/repository.js';
import { liveness, parseIdentity } from '../process/identity.js';
import { laneFiles, laneNames, lastWriteTo } from '../worktree/lane-files.js';
import { applyEvent, endedAs, isAway, isBusy, type LaneEvent, type LaneRecord } from './record.js';

type Parse<T> = (json: string) => T | undefined;

interface Parsers {
  summary: Parse<LaneRecord & { log_bytes?: number }>;
  line: Parse<LaneEvent & { at: number }>;
}

function parseJson<T>(json: string): T | undefined {
  try {
    return JSON.parse(json) ?? undefined;
  } catch {
    return undefined;
  }
}

async function validating(): Promise<Parsers> {
  const { LINE, SUMMARY } = await import('./shapes.js');
  return {
    summary: (json) => SUMMARY.safeParse(parseJson(json)).data,
    line: (json) => LINE.safeParse(parseJson(json)).data,
  };
}

/** The whole lines from a byte on, and the byte after them. A line with no end is still being written, or was cut short. */
function linesFrom(file: string, start: number): { lines: string[]; end: number } {
  const bytes = Buffer.alloc(Math.max(0, (lstatIfAny(file)?.size ?? 0) - start));
  if (bytes.length === 0) return { lines: [], end: start };
  const fd = fs.openSync(file, 'r');
  try {
    fs.readSync(fd, bytes, { position: start });
  } finally {
    fs.closeSync(fd);
  }
  const length = bytes.lastIndexOf('\n') + 1;
  return { lines: bytes.toString('utf8', 0, length).split('\n').slice(0, -1), end: start + length };
}

export interface Folded {
  record?: LaneRecord;
  /** How much of the log went into it. `undefined` if it comes from the summary alone, which the log does not bear out. */
  logBytes?: number;
  damage?: string;
}

/** The writer validates nothing: whatever it passes on is validated by the next reader. */
export function foldLog(
  repo: Repository,
  name: string,
  parse: Parsers = { summary: parseJson, line: parseJson },
): Folded {
  const files = laneFiles(repo, name);
  const json = readIfAny(files.summary);
  const parsed = json === undefined ? undefined : parse.summary(json);
  const { log_bytes, ...summary } = parsed?.name === name ? parsed : { log_bytes: 0 };
  let record: LaneRecord | undefined =
    'name' in summary ? { ...summary, usage: completeUsage(summary.usage) } : undefined;
  // It is from a release that kept no events.
  if (log_bytes === undefined)
    return { record: record?.state === 'checking' ? { ...record, is_unlisted: true } : record };
  if (log_bytes > (lstatIfAny(files.events)?.size ?? 0)) return { record, damage: 'part of its log is missing' };

  let damage = json !== undefined && !record ? 'its summary could not be read, so its log was' : undefined;
  const { lines, end } = linesFrom(files.events, log_bytes);
  for (const line of lines.filter(Boolean)) {
    const event = parse.line(line);
    if (event && (record || event.type === 'began')) record = applyEvent(record as LaneRecord, event, event.at);
    else {
      damage = 'a line of its log cannot be read';
      // That line may have told of a later commit.
      record &&= { ...record, check: undefined };
    }
  }
  return { record, logBytes: end, damage };
}

const SILENCE_MS = 5 * MINUTE_MS;

/** One whose process has died reads as cancelled. */
async function readLane(repo: Repository, name: string): Promise<Folded> {
  if (lastWriteTo(repo, name) === 0) return {};
  const parsers = await validating();
  const first = foldLog(repo, name, parsers);
  const { record } = first;
  if (!record || !isBusy(record.state) || isAway(record)) return first;
  const owner = parseIdentity(record.owner ?? '');
  const state = owner ? await liveness(owner) : 'dead';
  if (state === 'alive' || (state === 'elsewhere' && Date.now() - lastWriteTo(repo, name) < SILENCE_MS)) return first;
  // It may have finished between the two looks.
  const last = foldLog(repo, name, parsers);
  if (last.record && isBusy(last.record.state) && last.record.owner === record.owner)
    Object.assign(last.record, endedAs({ status: 'cancelled', reason: 'its process died' }));
  return last;
}

export const readRecord = async (repo: Repository, name: string): Promise<LaneRecord | undefined> =>
  (await readLane(repo, name)).record;

export interface Damage {
  message: string;
  /** Nothing is known of the lane any more. */
  isLost: boolean;
}

/** Oldest first. */
export async function readLanes(repo: Repository): Promise<{ records: LaneRecord[]; damage: Damage[] }> {
  const lanes = await Promise.all(laneNames(repo).map(async (name) => ({ name, ...(await readLane(repo, name)) })));
  const position = ({ run }: LaneRecord): number => run?.position ?? 0;
  return {
    records: lanes
      .flatMap(({ record }) => record ?? [])
      .sort((a, b) => a.created_at - b.created_at || position(a) - position(b) || (a.name < b.name ? -1 : 1)),
    damage: lanes.flatMap(({ name, record, damage }) => {
      const lost = `nothing of it can be read. Its tree and branch are as they were. To forget it, delete ${laneFiles(repo, name).summary}*`;
      return damage
        ? { message: `The record of ${name} is damaged: ${record ? `${damage}.` : lost}`, isLost: !record }
        : [];
    }),
  };
}

export const readRecords = async (repo: Repository): Promise<LaneRecord[]> => (await readLanes(repo)).records;

/** Each call of the result gives the events that the log has gained since the last. The first gives its last `mostBytes`. */
export function eventReader(repo: Repository, name: string, mostBytes: number): () => (LaneEvent & { at: number })[] {
  const file = laneFiles(repo, name).events;
  let start = Math.max(0, (lstatIfAny(file)?.size ?? 0) - mostBytes);
  return () => {
    const { lines, end } = linesFrom(file, start);
    start = end;
    return lines.flatMap((line) => parseJson<LaneEvent & { at: number }>(line) ?? []);
  };
}

/** Each call of the result gives the text that the log has gained since the last. */
export function logReader(repo: Repository, name: string): () => string {
  let start = 0;
  return () => {
    const { lines, end } = linesFrom(laneFiles(repo, name).text, start);
    start = end;
    return lines.map((line) => `${line}\n`).join('');
  };
}
