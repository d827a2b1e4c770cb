import type { Interface, ReadLineOptions } from 'node:readline';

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

/** Prompts on stderr. `undefined` at the end of input, or once `signal` aborts. */
export function askLine(
  prompt: string,
  { secret = false, signal }: { secret?: boolean; signal?: AbortSignal } = {},
): Promise<string | undefined> {
  if (signal?.aborted || process.stdin.readableEnded) return Promise.resolve(undefined);
  // A plain line is edited and echoed by the terminal itself. A secret one is read raw, with nowhere to echo to.
  const hidden = secret && Boolean(process.stdin.isTTY);
  const reader = openReader({ input: process.stdin, terminal: hidden, historySize: 0, signal });
  process.stderr.write(prompt);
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

const PASTE_GAP_MS = 50;

/** Reads a prompt at a terminal, with editing and history. Lines that are pasted together make one prompt. */
export function askPrompt(history: string[], signal: AbortSignal): Promise<string | undefined> {
  if (signal.aborted || process.stdin.readableEnded) return Promise.resolve(undefined);
  const reader = openReader({ input: process.stdin, output: process.stderr, history, signal });
  reader.prompt();
  return new Promise((resolve) => {
    const lines: string[] = [];
    let prompt: string | undefined;
    let timer: NodeJS.Timeout | undefined;
    const submit = (): void => {
      // A paste with no final line end waits for Enter.
      if (reader.line) return;
      const text = lines.splice(0).join('\n');
      if (text.trim()) prompt = text;
      if (prompt) reader.close();
      else reader.prompt();
    };
    reader.on('line', (line) => {
      lines.push(line);
      clearTimeout(timer);
      timer = setTimeout(submit, PASTE_GAP_MS);
    });
    reader.on('SIGINT', () => process.kill(process.pid, 'SIGINT'));
    reader.once('close', () => {
      clearTimeout(timer);
      if (prompt === undefined) process.stderr.write('\n');
      resolve(prompt);
    });
  });
}
