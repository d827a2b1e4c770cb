// Controls, and the bidirectional overrides that can make a command read as another.
const UNSAFE = /[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;

function escaped(character: string): string {
  if (character === '\n') return '\\n';
  if (character === '\t') return '\\t';
  const code = character.charCodeAt(0);
  return code < 0x100 ? `\\x${code.toString(16).padStart(2, '0')}` : `\\u${code.toString(16)}`;
}

/** Makes anyone's text safe to show on one terminal line. */
export function printableLine(text: string): string {
  return text.replace(UNSAFE, escaped);
}

/** Makes anyone's text safe to show on a terminal, keeping its lines and tabs. */
export function printable(text: string): string {
  return text
    .replaceAll('\r\n', '\n')
    .replace(UNSAFE, (character) => (character === '\n' || character === '\t' ? character : escaped(character)));
}

/** Quotes a word for a command that the user may paste into a shell. */
export function shellWord(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

/** Hides the `user:password@` part of any URL in the text. */
export function withoutUrlCredentials(text: string): string {
  return text.replace(/(:\/\/)[^\s/]+@/g, '$1***@');
}

export function count(amount: number, noun: string, plural = `${noun}s`): string {
  return `${amount} ${amount === 1 ? noun : plural}`;
}

/** `9999`, `12k`, `34M` */
export function shortCount(amount: number): string {
  return amount < 10_000
    ? `${amount}`
    : amount < 1e7
      ? `${Math.round(amount / 1000)}k`
      : `${Math.round(amount / 1e6)}M`;
}

/** `a, b, c and 4 more` */
export function firstFew(items: readonly string[], shown = 3): string {
  const rest = items.length - shown;
  return items.slice(0, shown).join(', ') + (rest > 0 ? ` and ${rest} more` : '');
}

export const MINUTE_MS = 60_000;
export const HOUR_MS = 60 * MINUTE_MS;
export const DAY_MS = 24 * HOUR_MS;
export const MB = 1024 * 1024;
export const GB = 1024 * MB;

export function duration(ms: number): string {
  if (ms < MINUTE_MS) return `${Math.max(0, Math.floor(ms / 1000))}s`;
  if (ms < HOUR_MS) return `${Math.floor(ms / MINUTE_MS)}m`;
  if (ms < 2 * DAY_MS) return `${Math.floor(ms / HOUR_MS)}h`;
  return `${Math.floor(ms / DAY_MS)}d`;
}

/** To a tenth of a second, below a minute. */
export function elapsed(ms: number): string {
  return ms < MINUTE_MS ? `${(ms / 1000).toFixed(1)}s` : duration(ms);
}

const UNITS: Record<string, number> = { s: 1000, m: MINUTE_MS, h: HOUR_MS, d: DAY_MS, w: 7 * DAY_MS };
const AMOUNT =
  /(\d{1,5}) ?(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?|w(?:eeks?)?)(?![a-z]) ?/gi;

/** Reads `90s`, `1h30m` or `2 days`. `undefined` for anything else, and for no time at all. */
export function parseDuration(text: string): number | undefined {
  if (text.replace(AMOUNT, '') !== '') return undefined;
  const parts = [...text.matchAll(AMOUNT)].map(
    ([, amount, unit = '']) => Number(amount) * (UNITS[unit.charAt(0).toLowerCase()] ?? 0),
  );
  return parts.reduce((sum, part) => sum + part, 0) || undefined;
}

export function size(bytes: number): string {
  if (bytes < MB) return `${Math.ceil(bytes / 1024)} KB`;
  return bytes < GB ? `${(bytes / MB).toFixed(bytes < 10 * MB ? 1 : 0)} MB` : `${(bytes / GB).toFixed(1)} GB`;
}

export const dollars = (cost: number): string => `$${cost.toFixed(cost > 0 && cost < 0.01 ? 4 : 2)}`;

/** Reads `2`, `0.50` or `$5`. `undefined` for anything else, and for nothing at all. */
export const parseDollars = (text: string): number | undefined =>
  Number(/^\$?(\d{1,9}\.?\d*|\.\d+)$/.exec(text)?.[1]) || undefined;

/** Stands for an image in a message. Its groups are the file, its hash and its type. */
export const IMAGE_MARKER = /\[Image: (\/[^\n\]]{0,1000}\/([0-9a-f]{64})\.(png|jpeg|gif|webp))]/g;

export const withoutImageFiles = (text: string): string => text.replace(IMAGE_MARKER, '[image]');
