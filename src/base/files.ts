import fs from 'node:fs';
import path from 'node:path';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { HermesError, hasCode, messageOf } from './errors.js';

/** Runs a file operation. Only "it is not there" becomes `undefined`: any other failure is doubt, and is thrown. */
export function unlessMissing<T>(operation: () => T): T | undefined {
  try {
    return operation();
  } catch (error) {
    if (hasCode(error, 'ENOENT', 'ENOTDIR')) return undefined;
    throw error;
  }
}

export function lstatIfAny(file: string): fs.Stats | undefined {
  return unlessMissing(() => fs.lstatSync(file, { throwIfNoEntry: false }));
}

export function exists(file: string): boolean {
  return lstatIfAny(file) !== undefined;
}

/** Node takes as long to make this out of the word `utf8` as to read a small file. */
const AS_TEXT = { encoding: 'utf8' } as const;

export function readIfAny(file: string): string | undefined {
  return unlessMissing(() => fs.readFileSync(file, AS_TEXT));
}

export function namesIn(dir: string): string[] {
  return unlessMissing(() => fs.readdirSync(dir)) ?? [];
}

/** Reads JSON that we wrote and can do without. A missing or damaged file gives `undefined`. */
export function readJsonIfSound<T>(file: string): T | undefined {
  try {
    return (JSON.parse(fs.readFileSync(file, 'utf8')) as T | null) ?? undefined;
  } catch {
    return undefined;
  }
}

/** Decodes text as editors save it: UTF-8, or UTF-16 with a byte order mark. The mark is dropped. */
export function decodeText(bytes: Uint8Array): string {
  return legacyHookDecode(bytes);
}

const MAX_SETTINGS_BYTES = 1024 * 1024;

/** Reads a settings file that a person wrote, with its line ends as `\n`. */
export function readSettingsFile(file: string): string | undefined {
  try {
    const stats = unlessMissing(() => fs.statSync(file));
    if (!stats) return undefined;
    if (!stats.isFile()) throw new Error('it is not a regular file');
    if (stats.size > MAX_SETTINGS_BYTES) throw new Error('it is larger than the limit of 1 MB');
    const text = decodeText(fs.readFileSync(file));
    if (text.includes('\0')) throw new Error('it is not text; save it as UTF-8');
    return text.replace(/\r\n?/g, '\n');
  } catch (cause) {
    throw new HermesError('config', `Cannot read ${file}: ${messageOf(cause)}.`, { cause });
  }
}

export function randomHex(digits: number): string {
  return process.getBuiltinModule('node:crypto').randomBytes(digits).toString('hex').slice(0, digits);
}

/** Flushes a file, or a folder's list of names, to the disk. */
export function flush(file: string): void {
  const fd = fs.openSync(file, 'r');
  try {
    fs.fsyncSync(fd);
  } catch (error) {
    // Some network and container file systems cannot flush a folder.
    if (!hasCode(error, 'EINVAL', 'ENOTSUP')) throw error;
  } finally {
    fs.closeSync(fd);
  }
}

/** Replaces a file so that a reader sees the old or the new content, never a part. `durable` outlasts a power cut. */
export function writeAtomically(
  file: string,
  data: string | Uint8Array,
  options: { mode?: number; durable?: boolean } = {},
): void {
  const temporary = `${file}.${randomHex(8)}.tmp`;
  try {
    fs.writeFileSync(temporary, data, { mode: options.mode, flush: options.durable });
    fs.renameSync(temporary, file);
  } catch (error) {
    fs.rmSync(temporary, { force: true });
    throw error;
  }
  if (options.durable) flush(path.dirname(file));
}

/** Creates a file whole, or not at all. False if there is one already. */
export function createAtomically(file: string, data: string, mode?: number): boolean {
  const temporary = `${file}.${randomHex(8)}.tmp`;
  try {
    fs.writeFileSync(temporary, data, { mode });
    try {
      fs.linkSync(temporary, file);
    } catch (error) {
      // Some file systems have no hard links.
      if (!hasCode(error, 'EPERM', 'ENOTSUP', 'ENOSYS')) throw error;
      fs.writeFileSync(file, data, { flag: 'wx', mode });
    }
    return true;
  } catch (error) {
    if (hasCode(error, 'EEXIST')) return false;
    throw error;
  } finally {
    fs.rmSync(temporary, { force: true });
  }
}

/** Copies where there can be no hard link: across file systems, on one that has none, or past its limit for one file. */
export function linkOrCopy(from: string, to: string): 'linked' | 'copied' {
  try {
    fs.linkSync(from, to);
    return 'linked';
  } catch (error) {
    if (!hasCode(error, 'EXDEV', 'EMLINK', 'EPERM', 'ENOTSUP', 'ENOSYS')) throw error;
    fs.copyFileSync(from, to, fs.constants.COPYFILE_FICLONE);
    return 'copied';
  }
}

/** A folder can change its parent only while it is writable, so a read-only one is opened for the moment. */
export function moveFolder(from: string, to: string): void {
  const { mode } = fs.lstatSync(from);
  const readOnly = (mode & 0o200) === 0;
  let at = from;
  if (readOnly) fs.chmodSync(from, mode | 0o200);
  try {
    fs.renameSync(from, to);
    at = to;
  } finally {
    if (readOnly) fs.chmodSync(at, mode);
  }
}

/** Whether `file` is `dir` or lies under it. Both are absolute and normalised. */
export function isInside(dir: string, file: string): boolean {
  return file === dir || file.startsWith(dir.endsWith('/') ? dir : `${dir}/`);
}

/** Resolves symbolic links in as much of the path as exists. */
export function realPath(file: string): string {
  const absolute = path.resolve(file);
  return (
    unlessMissing(() => fs.realpathSync.native(absolute)) ??
    path.join(realPath(path.dirname(absolute)), path.basename(absolute))
  );
}

/** Deletes a folder, read-only parts included. Symbolic links are removed, never followed. */
export async function deleteFolder(dir: string): Promise<void> {
  try {
    await fs.promises.rm(dir, { recursive: true, force: true });
  } catch {
    makeWritable(dir);
    await fs.promises.rm(dir, { recursive: true, force: true, maxRetries: 2 });
  }
}

/** `rm` needs a fraction of the processor time that Node does. What it leaves, such as read-only folders, we finish. */
export async function deleteLargeFolder(dir: string): Promise<void> {
  const { execa } = await import('execa');
  await execa('rm', ['-rf', '--', dir], { stdio: 'ignore', reject: false });
  await deleteFolder(dir);
}

function makeWritable(dir: string): void {
  if (!lstatIfAny(dir)?.isDirectory()) return;
  unlessMissing(() => fs.chmodSync(dir, 0o700));
  for (const name of namesIn(dir)) makeWritable(path.join(dir, name));
}

export function removeIfEmpty(dir: string): void {
  try {
    fs.rmdirSync(dir);
  } catch {
    // Still in use, or gone already.
  }
}
