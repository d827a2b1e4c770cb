/** A tree that a process is using must not be removed, so this finds the processes that are at work in a folder. */
import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

export interface FolderUser {
  pid: number;
  command: string;
}

/**
 * For each of the folders that is in use, one process that has its working directory inside, or on Linux a file open
 * or its program there. Other users' processes are seen only by root. Throws if processes cannot be listed.
 * With `command`, only processes of such a name count.
 */
export async function findFolderUsers(folders: readonly string[], command?: RegExp): Promise<Map<string, FolderUser>> {
  const wanted = new Set(folders);
  const users = new Map<string, FolderUser>();
  if (wanted.size === 0) return users;
  const note = (file: string, user: () => FolderUser): void => {
    for (let dir = file; dir.length > 1 && dir.startsWith('/'); dir = path.dirname(dir)) {
      if (wanted.has(dir) && !users.has(dir) && (command?.test(user().command) ?? true)) users.set(dir, user());
    }
  };
  if (process.platform === 'linux') readProc(note);
  else await readLsof(note);
  return users;
}

/** The same, after up to a second for users to leave: another `list`, or an editor's `git status`, is soon done. */
export async function findLastingUsers(folders: readonly string[]): Promise<Map<string, FolderUser>> {
  for (let tries = 1; ; tries++) {
    const users = await findFolderUsers(folders);
    if (users.size === 0 || tries > 10) return users;
    await sleep(100);
  }
}

type Note = (file: string, user: () => FolderUser) => void;

function readProc(note: Note): void {
  const pids = fs.readdirSync('/proc').filter((name) => /^\d+$/.test(name));
  if (pids.length === 0) throw new Error('/proc lists no processes');
  for (const pid of pids) {
    const dir = `/proc/${pid}`;
    const user = (): FolderUser => ({
      pid: Number(pid),
      command: visible(() => fs.readFileSync(`${dir}/comm`, 'utf8').trim()) ?? 'unknown',
    });
    const descriptors = visible(() => fs.readdirSync(`${dir}/fd`)) ?? [];
    for (const link of ['cwd', 'exe', ...descriptors.map((fd) => `fd/${fd}`)]) {
      const target = visible(() => fs.readlinkSync(`${dir}/${link}`));
      if (target) note(target, user);
    }
  }
}

/** A process may end while we look, or belong to someone else. */
function visible<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (/^(ENOENT|ESRCH|EACCES|EPERM|ENAMETOOLONG)$/.test((error as NodeJS.ErrnoException).code ?? ''))
      return undefined;
    throw error;
  }
}

export async function readLsof(note: Note): Promise<void> {
  const { execa } = await import('execa');
  const result = await execa('lsof', ['-nPw', '-d', 'cwd', '-F', 'pcn0'], { reject: false, timeout: 20_000 });
  // lsof also exits 1 when it could not read some process, so the test is that it lists this one.
  if (result.timedOut || !new RegExp(`(^|\\n)p${process.pid}\\0`).test(result.stdout ?? '')) {
    throw new Error(`lsof did not list the running processes (${result.code ?? `exit ${result.exitCode}`})`);
  }
  let user: FolderUser = { pid: 0, command: 'unknown' };
  for (const field of result.stdout.split(/\0\n?/)) {
    const value = field.slice(1);
    if (field.startsWith('p')) user = { pid: Number(value), command: 'unknown' };
    else if (field.startsWith('c')) user.command = value;
    else if (field.startsWith('n')) for (const file of readingsOf(value)) note(file, () => user);
  }
}

const ESCAPES: Record<string, string> = { b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', '\\': '\\' };

/** lsof writes what it cannot print as `\xNN`, `\n` or `^G`. A name may also hold such text, so each reading counts. */
function readingsOf(name: string): Set<string> {
  const unescaped = name.replace(/(?:\\x[0-9a-f]{2})+|\\([bfnrt\\])/g, (run, letter: string = '') => {
    return ESCAPES[letter] ?? Buffer.from(run.replaceAll('\\x', ''), 'hex').toString();
  });
  const withControls = unescaped.replace(/\^[?-_]/g, (pair) => String.fromCharCode(pair.charCodeAt(1) ^ 64));
  return new Set([name, unescaped, withControls]);
}
