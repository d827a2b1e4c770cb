/** The kinds of value that settings have. */
import * as z from 'zod/mini';

/** A value as people type it, brought to its type before it is checked. An empty value means the default. */
export function loose<T extends z.ZodMiniType>(tidy: (value: unknown) => unknown, schema: T) {
  const tidied = z.transform((value: unknown) => (value === null || value === '' ? undefined : tidy(value)));
  return z.optional(z.pipe(tidied, z.optional(schema) as z.ZodMiniType<z.output<T> | undefined, unknown>));
}

export const asNumber = (value: unknown): unknown =>
  typeof value === 'string' && /^\s*[+-]?(\d+\.?\d*|\.\d+)\s*$/.test(value) ? Number(value) : value;

export function asBoolean(value: unknown): unknown {
  const word = typeof value === 'object' ? '' : String(value).trim();
  if (/^(true|yes|on|1)$/i.test(word)) return true;
  return /^(false|no|off|0)$/i.test(word) ? false : value;
}

const asText = (value: unknown): unknown => (typeof value === 'object' ? value : String(value).trim());
const asList = (value: unknown): unknown => (Array.isArray(value) ? value : [value]).map(asText);

/** More hours than this would be past the last date that can be written. */
const MAX_AMOUNT = 1e9;
const AMOUNT = 'a number, 0 or more';
const POSITIVE = 'a whole number, 1 or more';
export const amount = loose(
  asNumber,
  z.number(AMOUNT).check(z.gte(0, AMOUNT), z.lte(MAX_AMOUNT, `at most ${MAX_AMOUNT}`)),
);
export const positive = loose(asNumber, z.int(POSITIVE).check(z.gte(1, POSITIVE)));
export const flag = loose(asBoolean, z.boolean('true or false'));
export const text = loose(asText, z.string('text'));
export const list = loose(asList, z.array(z.string('text')));
export const url = loose(asText, z.url({ protocol: /^https?$/, error: 'an http:// or https:// URL' }));

export function section<T extends z.core.$ZodLooseShape>(shape: T, tidy = (value: unknown): unknown => value) {
  return loose(tidy, z.object(shape, `a mapping with the keys ${Object.keys(shape).join(', ')}`));
}
