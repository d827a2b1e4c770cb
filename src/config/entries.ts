/** Settings that are a mapping of named entries, such as `mcp_servers`. A bad entry is skipped with a warning. */
import * as z from 'zod/mini';
import { messageOf } from '../base/errors.js';
import type { Settings } from './settings.js';
import { loose } from './values.js';
import type { Warn } from './yaml-settings.js';

export type EntriesKey = keyof Settings['entries'];

const isMapping = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

const word = z.pipe(
  z.transform((value: unknown) => (typeof value === 'object' ? value : String(value))),
  z.string('text'),
);
/** Unlike `list`, it keeps spaces. */
export const words = loose((value) => value, z.array(word, 'a list'));
export const pairs = loose((value) => value, z.record(z.string(), word, 'a mapping of names to text'));

/** With keys in any letter case, and `-` for `_`. */
export function tidyKeys(value: unknown): unknown {
  if (!isMapping(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, one]) => [key.trim().toLowerCase().replaceAll('-', '_'), one]),
  );
}

/** The error does not quote the value, which may be a secret. */
export function checked<T>(schema: z.ZodMiniType<T>, value: unknown): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  throw new Error(`${issue?.path.join('.') || 'it'} must be ${issue?.message}`);
}

export function checkEntry<T extends z.core.$ZodLooseShape>(shape: T, value: unknown): z.output<z.ZodMiniObject<T>> {
  const schema = z.object(shape, `a mapping with keys such as ${Object.keys(shape).slice(0, 3).join(', ')}`);
  return checked(schema, tidyKeys(value));
}

/** Before `fetch` sees it, whose errors would quote it. */
export function checkWebUrl(url: string): void {
  const { protocol, username, password } = URL.canParse(url) ? new URL(url) : ({} as Partial<URL>);
  if (!/^https?:$/.test(protocol ?? '') || username || password)
    throw new Error('its url must be http:// or https://, with no password');
}

/** `read` throws what is wrong with an entry, and gives `undefined` for one to pass over. */
export function readEntries<T>(
  { entries, origins }: Settings,
  key: EntriesKey,
  warn: Warn,
  read: (name: string, value: unknown) => T | undefined,
): T[] {
  const [all, origin] = [entries[key] ?? {}, origins?.[key] ?? 'config.yaml'];
  if (!isMapping(all)) {
    warn(`${origin}: ignored ${key}, which must be a mapping of names.`);
    return [];
  }
  return Object.entries(all).flatMap(([name, value]) => {
    try {
      const entry = read(name.trim(), value);
      return entry === undefined ? [] : [entry];
    } catch (error) {
      warn(`${origin}: ignored ${key}.${name}: ${messageOf(error)}.`);
      return [];
    }
  });
}

/** Fills in each `${NAME}`, `${env:NAME}` and `${NAME:-default}`. Throws for one that is not set. */
export function withVariables(text: string, lookUp: (name: string) => string | undefined): string {
  return text.replace(/\$\{(?:env:)?(\w+|\/)(?::-([^}]*))?\}/g, (_, name: string, fallback?: string) => {
    const value = lookUp(name) || fallback;
    if (value === undefined) throw new Error(`the variable ${name} is not set`);
    return value;
  });
}

export function mapValues(
  values: Record<string, string> = {},
  change: (text: string) => string,
): Record<string, string> {
  return Object.fromEntries(Object.entries(values).map(([name, text]) => [name, change(text)]));
}
