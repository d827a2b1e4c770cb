import { stripVTControlCharacters } from 'node:util';
import { printable } from '../../base/text.js';
import { describeEnd, runUnattended, type ShellOptions } from '../../process/shell.js';
import type { CommandContext } from '../command-context.js';

const LONGEST_LINE = 64 * 1024;

/** Runs a program, and prints its output as that comes. Returns how it failed, if it did. */
export async function showRun(
  context: CommandContext,
  command: readonly string[],
  options: Pick<ShellOptions, 'cwd' | 'env' | 'timeoutMs'>,
): Promise<string | undefined> {
  const rest = { stdout: '', stderr: '' };
  // A carriage return starts a progress line again.
  const show = (lines: string[]): void =>
    context.print(
      lines.map((line) => printable(stripVTControlCharacters(line).replace(/\r+$/, '').split('\r').at(-1) ?? '')),
    );
  const onOutput = (text: string, from: keyof typeof rest): void => {
    const lines = (rest[from] + text).split('\n');
    rest[from] = (lines.at(-1)?.length ?? 0) > LONGEST_LINE ? '' : (lines.pop() ?? '');
    show(lines);
  };
  const result = await runUnattended(command, { ...options, signal: context.where.signal, onOutput });
  show(Object.values(rest).filter(Boolean));
  if (result.end !== 'exited') return describeEnd(result);
  return result.exitCode === 0 ? undefined : `exited ${result.exitCode}`;
}
