import { distance } from 'fastest-levenshtein';
import { isAlias, isMap, isScalar, isSeq } from 'yaml';
import type * as z from 'zod/mini';
import { described, MAX_ALIASES, parseYaml } from './yaml-document.js';

export type Warn = (message: string) => void;

interface YamlSettings<T> {
  file: string;
  source: string;
  schema: z.ZodMiniType<T>;
  /** Our keys, by the dotted path of their section. All others are ignored: Hermes Agent may share the file. */
  sections: Record<string, object>;
  /** Why a key is ignored, by its dotted path, where its user would otherwise count on it. */
  whyIgnored?(key: string): string | undefined;
  warn: Warn;
}

export interface Parsed<T> {
  values: T;
  /** `FILE:LINE` for each of our keys that is set, by its dotted path. */
  origins: Record<string, string>;
}

/** Parses and validates a settings file. An error names the file, the line and the key. */
export function parseYamlSettings<T>(settings: YamlSettings<T>): Parsed<T> {
  const { file, source, schema, sections, whyIgnored, warn } = settings;
  const { document, lineAt, refuse, data } = parseYaml(file, source);
  const lines = new Map<string, number>();
  let aliases = 0;
  const readKeys = (node: unknown, section: string, merged = false): void => {
    if (!Object.hasOwn(sections, section)) return;
    if (isAlias(node)) {
      if (++aliases > MAX_ALIASES) throw refuse(lineAt(node.range?.[0]), `more than ${MAX_ALIASES} aliases.`);
      readKeys(node.resolve(document), section, merged);
    }
    if (merged && isSeq(node)) for (const item of node.items) readKeys(item, section, true);
    if (!isMap(node)) return;
    const ours = Object.keys(sections[section] ?? {});
    const full = (key: string): string => (section ? `${section}.${key}` : key);
    const own = new Map<string, number>();
    for (const { key, value } of node.items) {
      if (isScalar(key) && key.source === '<<') readKeys(value, section, true);
      if (!isScalar(key) || typeof key.value !== 'string') continue;
      const line = lineAt(key.range?.[0]);
      const name = key.value.trim().toLowerCase().replaceAll('-', '_');
      if (!ours.includes(name)) {
        const [why, meant] = [whyIgnored?.(full(name)), nearMiss(name, section, sections)];
        if (why) warn(`${file}:${line}: ignored ${full(key.value)}. ${why}`);
        else if (meant) warn(`${file}:${line}: ignored the unknown key ${full(key.value)}. Did you mean ${meant}?`);
        continue;
      }
      if (own.has(name)) throw refuse(line, `${full(name)} is set twice; it is also on line ${own.get(name)}.`);
      key.value = name;
      own.set(name, line);
      if (!merged || !lines.has(full(name))) lines.set(full(name), line);
      readKeys(value, full(name));
    }
  };
  readKeys(document.contents, '');

  const result = schema.safeParse(data() ?? {}, { reportInput: true });
  const origins = Object.fromEntries([...lines].map(([key, line]) => [key, `${file}:${line}`]));
  if (result.success) return { values: result.data, origins };
  const [issue] = result.error.issues;
  const key = issue?.path.filter((part) => typeof part === 'string').join('.') ?? '';
  throw refuse(
    lines.get(key) ?? lines.get(key.split('.')[0] ?? '') ?? 1,
    `${key || 'the file'} must be ${issue?.message}, not ${described(issue?.input)}.`,
  );
}

/** One of our keys that is a typo away, or that has this very name in a `worktrees` section: a slip of indentation. */
function nearMiss(name: string, section: string, sections: Record<string, object>): string | undefined {
  for (const [path, shape] of Object.entries(sections)) {
    for (const key of Object.keys(shape)) {
      const full = path ? `${path}.${key}` : key;
      const typo = path === section && name.length < 40 && distance(name, key) <= (key.length > 6 ? 2 : 1);
      const misplaced = name === key && path.startsWith('worktrees') && /^(worktrees|$)/.test(section);
      if (typo || misplaced) return full;
      if (`${section}.${name}`.replace(/^\./, '') === full) return `${key}, indented under ${path}`;
    }
  }
  return undefined;
}
