/** One walk of a tree's files, with no help from git, which can be configured to overlook almost anything. */
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { setImmediate as breathe } from 'node:timers/promises';
import { lstatIfAny, unlessMissing } from '../base/files.js';

export interface ScanEntry {
  /** `special`: a FIFO, socket or device, which holds no content. */
  kind: 'file' | 'link' | 'folder' | 'special';
  size: number;
  /** Permission bits. */
  mode: number;
  /** Its inode changed after its modification time, which therefore proves nothing. */
  backdated: boolean;
}

export interface Scan {
  /** By relative path, parents first. The tree's own `.git` file is left out. */
  entries: Map<string, ScanEntry>;
  rootMode: number;
  /** Space on disk. */
  bytes: number;
  lastChange: number;
  /** Differs after any change to any entry, and is the same after the tree is renamed. */
  fingerprint: string;
  /** Names that are not UTF-8. The walk does not enter them. */
  undecodable: string[];
  /** Folders that belong to another file system. The walk does not enter them. */
  mounts: string[];
}

export const EMPTY_SCAN: Scan = {
  entries: new Map(),
  rootMode: 0o755,
  bytes: 0,
  lastChange: 0,
  fingerprint: '',
  undecodable: [],
  mounts: [],
};

/** A modification time can be set to anything, but nothing changed after its inode last did. */
export function changeTime(stats: fs.Stats | undefined): number {
  return stats ? Math.min(stats.mtimeMs, stats.ctimeMs) : 0;
}

const ENTRIES_PER_BREATH = 5000;

/** Throws if a folder cannot be read. */
export async function scanTree(root: string): Promise<Scan> {
  const top = fs.lstatSync(root);
  const scan: Scan = {
    ...EMPTY_SCAN,
    entries: new Map(),
    rootMode: top.mode & 0o7777,
    lastChange: changeTime(top),
    undecodable: [],
    mounts: [],
  };
  const hash = createHash('sha1');
  const pending = [''];
  let nextBreath = ENTRIES_PER_BREATH;
  for (let prefix = pending.pop(); prefix !== undefined; prefix = pending.pop()) {
    const dir = `${root}/${prefix}`;
    for (const name of unlessMissing(() => fs.readdirSync(dir)) ?? []) {
      const file = prefix + name;
      if (name.includes('\ufffd') && hasUndecodableName(dir)) {
        scan.undecodable.push(file);
        continue;
      }
      const stats = lstatIfAny(dir + name);
      if (!stats) continue;
      hash.update(`${file}\0${stats.ino} ${stats.mode} ${stats.size} ${stats.mtimeMs} ${stats.ctimeMs}\0`);
      if (file === '.git') continue;
      const kind = stats.isFile()
        ? 'file'
        : stats.isDirectory()
          ? 'folder'
          : stats.isSymbolicLink()
            ? 'link'
            : 'special';
      const backdated = stats.mtimeMs !== stats.ctimeMs;
      scan.entries.set(file, { kind, size: stats.size, mode: stats.mode & 0o7777, backdated });
      scan.bytes += stats.blocks * 512;
      scan.lastChange = Math.max(scan.lastChange, changeTime(stats));
      if (kind !== 'folder') continue;
      if (stats.dev === top.dev) pending.push(`${file}/`);
      else scan.mounts.push(file);
    }
    // Heartbeats and signals need the event loop.
    if (scan.entries.size > nextBreath) {
      nextBreath = scan.entries.size + ENTRIES_PER_BREATH;
      await breathe();
    }
  }
  scan.fingerprint = hash.digest('hex');
  return scan;
}

function hasUndecodableName(dir: string): boolean {
  return fs.readdirSync(dir, 'buffer').some((name) => !name.equals(Buffer.from(name.toString())));
}

/** Mount points at or under `root`, relative to it. A bind mount has the same device as its surroundings. */
export function mountsUnder(root: string): string[] {
  if (process.platform !== 'linux') return [];
  return fs
    .readFileSync('/proc/self/mountinfo', 'utf8')
    .split('\n')
    .map((line) => line.split(' ')[4] ?? '')
    .map((point) =>
      point.replace(/\\([0-7]{3})/g, (_, octal: string) => String.fromCharCode(Number.parseInt(octal, 8))),
    )
    .filter((point) => point === root || point.startsWith(`${root}/`))
    .map((point) => path.relative(root, point) || '.');
}
