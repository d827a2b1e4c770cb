import type { Interface, ReadLineOptions } from 'node:readline';
import { printable } from '../base/text.js';
import { writeError } from '../print/output.js';

/** Most commands ask nothing, and need not load the module. */
const openReader = (options: ReadLineOptions): Interface =>
  process.getBuiltinModule('node:readline').createInterface(options);

export function canAsk(): boolean {
  return Boolean(process.stdin.isTTY && process.stderr.isTTY);
}

/** Only an explicit yes is true. */
export async function confirm(question: string, signal?: AbortSignal): Promise<boolean> {
  return /^y(es)?$/i.test((await askLine(`${question} [y/N] `, { signal }))?.trim() ?? '');
}

export function askToRun(
  { lane, command, reason }: { lane?: string; command: string; reason: string },
  stop: AbortSignal,
): Promise<boolean> {
  return confirm(printable(`\n${lane ? `[${lane}]\n` : ''}    ${command}\n${reason}\nRun it?`), stop);
}

/** Prompts on stderr. `undefined` at the end of input, or once `signal` aborts. */
export function askLine(
  prompt: string,
  { secret = false, signal }: { secret?: boolean; signal?: AbortSignal } = {},
): Promise<string | undefined> {
  if (signal?.aborted || process.stdin.readableEnded) return Promise.resolve(undefined);
  // A plain line is edited and echoed by the terminal itself. A secret one is read raw, with nowhere to echo to.
  const hidden = secret && Boolean(process.stdin.isTTY);
  const reader = openReader({ input: process.stdin, terminal: hidden, historySize: 0, signal });
  writeError(prompt);
  return new Promise((resolve) => {
    let answer: string | undefined;
    reader.once('line', (line) => {
      answer = line;
      reader.close();
    });
    // Raw mode turns Ctrl+C into a key press.
    reader.once('SIGINT', () => {
      reader.close();
      process.kill(process.pid, 'SIGINT');
    });
    reader.once('close', () => {
      if (hidden || answer === undefined) process.stderr.write('\n');
      resolve(answer);
    });
  });
}
