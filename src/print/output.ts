import { printable, printableLine } from '../base/text.js';
import type { HookRequest, Notice } from '../worktree/workspace.js';

const STYLES = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33, orange: '38;5;208', magenta: 35, cyan: 36 };
export type Style = keyof typeof STYLES;

/** Each gives some styles other codes. `magenta` is the agent's colour, and `cyan` the user's. */
export const SKINS: Record<string, Partial<Record<Style, string | number>>> = {
  default: {},
  mono: { red: 1, green: 22, yellow: 1, orange: 1, magenta: 1, cyan: 22 },
  daylight: {
    dim: '38;5;242',
    green: '38;5;28',
    yellow: '38;5;130',
    orange: '38;5;166',
    magenta: '38;5;90',
    cyan: '38;5;25',
  },
  slate: { magenta: '38;5;111', cyan: '38;5;152' },
  gold: { magenta: '38;5;220', cyan: '38;5;179' },
};

let skin = 'default';

export const skinName = (): string => skin;

/** False if there is none of that name. */
export function useSkin(name: string): boolean {
  if (Object.hasOwn(SKINS, name)) skin = name;
  return skin === name;
}

export function isRich(stream: NodeJS.WriteStream): boolean {
  return stream.isTTY === true && process.env.TERM !== 'dumb';
}

export function paint(style: Style | undefined, text: string, stream: NodeJS.WriteStream = process.stdout): string {
  return style && text && isRich(stream) && !process.env.NO_COLOR
    ? `\x1b[${SKINS[skin]?.[style] ?? STYLES[style]}m${text}\x1b[0m`
    : text;
}

let progressShown = false;
let lastPlainProgress = Date.now();
const PLAIN_PROGRESS_MS = 5000;

let live: { stream: NodeJS.WriteStream; text: string; lines: number } | undefined;

/** Lines that each call replaces, and any other output erases. They are already safe, and fit the terminal. */
export function showLive(stream: NodeJS.WriteStream, lines: readonly string[]): void {
  const text = lines.map((line) => `${line}\x1b[K\n`).join('');
  if (text === (live?.text ?? '')) return;
  stream.write(`${live ? `\x1b[${live.lines}F` : ''}${text}\x1b[J`);
  live = lines.length > 0 ? { stream, text, lines: lines.length } : undefined;
}

function clearProgress(): void {
  if (live) showLive(live.stream, []);
  if (progressShown) process.stderr.write('\r\x1b[K');
  progressShown = false;
}

/** One line that is redrawn on a terminal. Elsewhere a plain line, now and then. */
function showProgress(message: string): void {
  clearProgress();
  if (!message) return;
  if (isRich(process.stderr)) {
    // Half the width, as every character may be a wide one.
    const room = /^[ -~]*$/.test(message) ? process.stderr.columns - 2 : process.stderr.columns / 2 - 1;
    process.stderr.write(paint('dim', `${printableLine(message).slice(0, Math.max(room, 20))}…`, process.stderr));
    progressShown = true;
  } else if (Date.now() - lastPlainProgress > PLAIN_PROGRESS_MS) {
    lastPlainProgress = Date.now();
    process.stderr.write(`${printableLine(message)}…\n`);
  }
}

/** For text that is already safe. */
export function writeError(text: string): void {
  clearProgress();
  process.stderr.write(text);
}

export function say(message: string): void {
  writeError(`${printableLine(message)}\n`);
}

export function complain(level: 'warning' | 'error', message: string): void {
  writeError(`${paint(level === 'error' ? 'red' : 'yellow', `${level}:`, process.stderr)} ${printableLine(message)}\n`);
}

export const HOOK_QUESTION = 'Run it, now and whenever it has this text?';

export function describeHook({ kind, commands, origin = '.hermes/worktrees.yaml' }: HookRequest): string {
  const lines = commands.flatMap((command) => printable(command).split('\n')).map((line) => `    ${line}\n`);
  return `The repository's ${kind}, from ${printableLine(origin)}:\n${lines.join('')}`;
}

export function showNotice({ level, message }: Notice): void {
  if (level === 'progress') showProgress(message);
  else if (level === 'output') writeError(printable(message));
  else if (level === 'warning') complain(level, message);
  else say(message);
}

/** For lines that are already safe. */
export function printLines(lines: readonly string[]): void {
  clearProgress();
  process.stdout.write(lines.map((line) => `${line}\n`).join(''));
}

export function print(...lines: string[]): void {
  printLines(lines.map(printableLine));
}

/** A pipe gets the exact text; only a terminal needs protecting. */
export function printValue(text: string): void {
  printLines([(process.stdout.isTTY ? printable(text) : text).replace(/\n$/, '')]);
}

export function printJson(value: unknown): void {
  // JSON escapes the C0 controls, but not DEL, C1 or the bidirectional overrides.
  const escapeUnit = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  printLines([JSON.stringify(value, null, 2).replace(/[\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g, escapeUnit)]);
}
