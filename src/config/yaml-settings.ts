import { distance } from 'fastest-levenshtein';
import { isMap, isScalar, LineCounter, parseDocument } from 'yaml';
import type * as z from 'zod/mini';
import { HermesError, messageOf } from '../base/errors.js';
import { withoutUrlCredentials } from '../base/text.js';

export type Warn = (message: string) => void;

interface YamlSettings<T> {
  file: string;
  source: string;
  schema: z.ZodMiniType<T>;
  /** Our keys, by the dotted path of their section. All others are ignored: Hermes Agent may share the file. */
  sections: Record<string, object>;
  warn: Warn;
}

const MAX_DEPTH = 64;

/** Parses and validates a settings file. An error names the file, the line and the key. */
export function parseYamlSettings<T>({ file, source, schema, sections, warn }: YamlSettings<T>): T {
  const counter = new LineCounter();
  const lineAt = (offset = 0): number => counter.linePos(offset).line;
  const refuse = (line: number, problem: string): HermesError =>
    new HermesError('config', `${file}:${line}: ${problem}`, {
      hint: 'Nothing was changed. Correct it and try again.',
    });

  const tooDeep = source.search(new RegExp(`(?:[[{][^\\]}[{]{0,200}){${MAX_DEPTH}}|(?:- ){${MAX_DEPTH}}`));
  if (tooDeep >= 0) {
    throw refuse(source.slice(0, tooDeep).split('\n').length, `nested deeper than the limit of ${MAX_DEPTH} levels.`);
  }
  // The library's own check for repeated keys is quadratic, and would also reject keys that are not ours.
  const document = parseDocument(source, { lineCounter: counter, prettyErrors: false, uniqueKeys: false, merge: true });
  const [syntax] = document.errors;
  if (syntax) throw refuse(lineAt(syntax.pos[0]), `not valid YAML: ${syntax.message}.`);

  const lines = new Map<string, number>();
  const readKeys = (node: unknown, section: string): void => {
    if (!isMap(node) || !Object.hasOwn(sections, section)) return;
    const ours = Object.keys(sections[section] ?? {});
    const full = (key: string): string => (section ? `${section}.${key}` : key);
    for (const { key, value } of node.items) {
      if (!isScalar(key) || typeof key.value !== 'string') continue;
      const line = lineAt(key.range?.[0]);
      const name = key.value.trim().toLowerCase().replaceAll('-', '_');
      if (!ours.includes(name)) {
        const meant = nearMiss(name, section, sections);
        if (meant) warn(`${file}:${line}: ignored the unknown key ${full(key.value)}. Did you mean ${meant}?`);
        continue;
      }
      const earlier = lines.get(full(name));
      if (earlier) throw refuse(line, `${full(name)} is set twice; it is also on line ${earlier}.`);
      key.value = name;
      lines.set(full(name), line);
      readKeys(value, full(name));
    }
  };
  readKeys(document.contents, '');

  let data: unknown;
  try {
    data = document.toJS({ maxAliasCount: 100 }) ?? {};
  } catch (error) {
    throw refuse(1, `not valid YAML: ${messageOf(error)}.`);
  }
  const result = schema.safeParse(data, { reportInput: true });
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  const key = issue?.path.filter((part) => typeof part === 'string').join('.') ?? '';
  throw refuse(lines.get(key) ?? 1, `${key || 'the file'} must be ${issue?.message}, not ${described(issue?.input)}.`);
}

/** One of our keys that is a typo away, or that has this very name in a `worktrees` section: a slip of indentation. */
function nearMiss(name: string, section: string, sections: Record<string, object>): string | undefined {
  for (const [path, shape] of Object.entries(sections)) {
    for (const key of Object.keys(shape)) {
      const full = path ? `${path}.${key}` : key;
      const typo = path === section && name.length < 40 && distance(name, key) <= (key.length > 6 ? 2 : 1);
      const misplaced = name === key && path.startsWith('worktrees') && path.startsWith(section);
      if (typo || misplaced || (section === '' && name === full)) return full;
    }
  }
  return undefined;
}

function described(value: unknown): string {
  if (Array.isArray(value)) return 'a list';
  if (typeof value === 'object' && value !== null) return 'a mapping';
  return typeof value === 'string' ? JSON.stringify(withoutUrlCredentials(value).slice(0, 60)) : String(value);
}
