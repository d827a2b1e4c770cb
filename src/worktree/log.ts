/** The history of what was removed, restored, expired and kept: one JSON object a line. */
import fs from 'node:fs';
import path from 'node:path';
import { messageOf } from '../base/errors.js';
import { lstatIfAny, readIfAny } from '../base/files.js';
import { MB } from '../base/text.js';
import type { Repository } from '../git/repository.js';
import type { Workspace } from './workspace.js';

export interface LogEntry {
  /** ISO 8601. */
  at: string;
  /** `sweep`, `prune`, `exit`, `remove`, `discard`, `restore`, `recovery`, `archives`, `adopt`, `warm` or `lane`. */
  by: string;
  /** A verdict's code, or `delete-branch`, `restore`, `expire`, `drop`, `import`, `adopt`, `roll-back`, `keep-commit` or `error`. */
  action: string;
  name: string;
  reason: string;
  branch?: string | null;
  head?: string;
  /** The archive or undo record to give to `restore`. */
  ref?: string;
  size_mb?: number;
}

const ROTATE_BYTES = 4 * MB;

const logFile = (repo: Repository): string => path.join(repo.stateDir, 'log.jsonl');

/** A line that cannot be written undoes nothing, so it is only a warning. */
export function writeLog({ repo, tell }: Workspace, ...entries: Omit<LogEntry, 'at'>[]): void {
  if (entries.length === 0) return;
  const file = logFile(repo);
  const at = new Date().toISOString();
  try {
    if ((lstatIfAny(file)?.size ?? 0) > ROTATE_BYTES) fs.renameSync(file, `${file}.1`);
    // The line break comes first, so that a line torn by a full disk cannot swallow the next.
    fs.appendFileSync(file, entries.map((entry) => `\n${JSON.stringify({ at, ...entry })}`).join(''));
  } catch (error) {
    tell('warning', `Could not write to ${file}: ${messageOf(error)}`);
  }
}

/** Oldest first. */
export function readLog(repo: Repository): LogEntry[] {
  const lines = [`${logFile(repo)}.1`, logFile(repo)].flatMap((file) => readIfAny(file)?.split('\n') ?? []);
  return lines.flatMap((line) => {
    try {
      return [JSON.parse(line) as LogEntry];
    } catch {
      return [];
    }
  });
}

export function megabytes(bytes: number): number {
  return Math.round((bytes / MB) * 100) / 100;
}
