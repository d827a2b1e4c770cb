/** Finds the file that a tool was given, on this machine or wherever the agent's shell is. */
import path from 'node:path';
import { isInside } from '../../base/files.js';
import { withoutTilde } from '../../config/home.js';
import type { Shell } from '../../process/shell.js';
import { destinationOf, offLimits } from '../paths.js';
import { MAX_FILE_BYTES, readBytes, regularFileAt, writeBytes } from './file-access.js';
import type { ToolContext } from './tool.js';

export interface Located {
  /** A real path if it `isHere`. */
  file: string;
  isHere: boolean;
  shell: Shell;
}

export const isHidden = ({ hidden = [] }: Shell, file: string): boolean => hidden.some((one) => isInside(one, file));

export async function locate(context: ToolContext, given: string): Promise<Located> {
  const shell = await context.shell(false);
  const named = shell.files?.ourName(given) ?? withoutTilde(given);
  if (shell.files && /^~(\/|$)/.test(given)) throw new Error(`Give ${given} by its full path, or use the terminal.`);
  const file = destinationOf(context.cwd, named);
  if (isHidden(shell, file)) throw new Error(`Refused: ${given} holds the user's keys.`);
  if (!shell.files || (await shell.files.isShared(file))) return { file, isHere: true, shell };
  // Where a link on this machine leads says nothing about the other.
  return { file: isInside(context.dir, file) ? file : path.resolve(context.cwd, named), isHere: false, shell };
}

export interface OpenFile {
  /** `undefined` if there is none. */
  size(): Promise<number | undefined>;
  read(): Promise<Buffer>;
  write(bytes: Buffer): Promise<void>;
}

export async function openFile(context: ToolContext, given: string, use: 'read' | 'write'): Promise<OpenFile> {
  const { file, isHere, shell } = await locate(context, given);
  const problem = use === 'write' && offLimits(context.dir, file);
  if (problem) throw new Error(`Refused: ${given === file ? file : `${given} (${file})`} is ${problem}.`);
  const { files } = shell;
  if (isHere || !files) {
    return {
      size: async () => regularFileAt(file)?.size,
      read: async () => readBytes(file),
      write: async (bytes) => writeBytes(file, bytes),
    };
  }
  const content = await files.read(file, MAX_FILE_BYTES);
  return {
    size: async () => content?.length,
    read: async () => content ?? Promise.reject(new Error(`${file} does not exist.`)),
    write: (bytes) => files.write(file, bytes),
  };
}
