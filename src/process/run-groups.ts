/**
 * macOS shows no environment for its own programs, such as `/bin/sh` and `sleep`, so a run's marker does not find them.
 * There, the process group of each of a run's commands is noted too, in a file, so that another process can end them.
 */
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { readIfAny } from '../base/files.js';
import type { Listed } from './ps.js';

const fileOf = (token: string): string => path.join(os.tmpdir(), `hermes-groups-${token}`);

/** Call it when a command starts, and again when it ends. */
export function noteGroup(tokens: readonly string[], group: number): void {
  for (const token of tokens)
    fs.appendFileSync(fileOf(token), `${group} ${Math.ceil(Date.now() / 1000)}\n`, { mode: 0o600 });
}

export function forgetGroups(tokens: readonly string[]): void {
  for (const token of tokens) fs.rmSync(fileOf(token), { force: true });
}

/** The `marked` processes, the members of the noted groups, and all that descend from either. */
export function processesOfRuns(
  tokens: readonly string[],
  all: readonly Listed[],
  marked: readonly Listed[],
): number[] {
  const notes = tokens
    .flatMap((token) => readIfAny(fileOf(token))?.split('\n') ?? [])
    .map((line) => line.split(' ').map(Number));
  // A number is used again only once its group is empty, so one member that is as old as the note proves that it is ours.
  const groups = new Set(
    notes.flatMap(([id, at = 0]) => (all.some(({ group, start }) => group === id && start <= at) ? id : [])),
  );
  const found = new Set([...marked, ...all.filter(({ group }) => groups.has(group))].map(({ pid }) => pid));
  for (const pid of found) for (const child of all) if (child.parent === pid) found.add(child.pid);
  return all.flatMap(({ pid, isZombie }) => (found.has(pid) && !isZombie ? pid : []));
}
