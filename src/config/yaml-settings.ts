import { distance } from 'fastest-levenshtein';
import { isAlias, isMap, isScalar, isSeq, Lexer, LineCounter, Parser, parseDocument, visit } from 'yaml';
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

export interface Parsed<T> {
  values: T;
  /** `FILE:LINE` for each of our keys that is set, by its dotted path. */
  origins: Record<string, string>;
}

const MAX_DEPTH = 64;
const MAX_ALIASES = 100;
/** What copying from a web page leaves behind. The parser's own message would not name it. */
const PASTED = [
  [/^```/m, 'remove the Markdown fence (```)'],
  [/^[ \w-]*:?\u00a0/m, 'replace the no-break space (U+00A0) with a plain one'],
] as const;

/** Parses and validates a settings file. An error names the file, the line and the key. */
export function parseYamlSettings<T>({ file, source, schema, sections, warn }: YamlSettings<T>): Parsed<T> {
  const counter = new LineCounter();
  const lineAt = (offset = 0): number => counter.linePos(offset).line;
  const refuse = (line: number, problem: string): HermesError =>
    new HermesError('config', `${file}:${line}: ${problem}`, {
      hint: 'Nothing was changed. Correct it and try again.',
    });

  const tooDeep = offsetTooDeep(source);
  if (tooDeep !== undefined) {
    throw refuse(source.slice(0, tooDeep).split('\n').length, `nested deeper than the limit of ${MAX_DEPTH} levels.`);
  }
  // The library's own check for repeated keys is quadratic, and would also reject keys that are not ours.
  const document = parseDocument(source, { lineCounter: counter, prettyErrors: false, uniqueKeys: false, merge: true });
  const [syntax] = document.errors;
  if (syntax) {
    for (const [pattern, why] of PASTED) {
      const at = source.search(pattern);
      if (at >= 0) throw refuse(lineAt(at), `not valid YAML: ${why}.`);
    }
    const why = syntax.code === 'MULTIPLE_DOCS' ? 'a second document starts here' : syntax.message;
    throw refuse(lineAt(syntax.pos[0]), `not valid YAML: ${why}.`);
  }

  // YAML would read the branch 1.10 as 1.1. The schema makes numbers and flags of text where it wants them.
  visit(document, {
    Scalar(_, node) {
      if (/number|boolean/.test(typeof node.value) && String(node.value) !== node.source) node.value = node.source;
    },
  });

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
        const meant = nearMiss(name, section, sections);
        if (meant) warn(`${file}:${line}: ignored the unknown key ${full(key.value)}. Did you mean ${meant}?`);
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

  let data: unknown;
  try {
    data = document.toJS({ maxAliasCount: MAX_ALIASES }) ?? {};
  } catch (error) {
    throw refuse(1, `not valid YAML: ${messageOf(error)}.`);
  }
  const result = schema.safeParse(data, { reportInput: true });
  const origins = Object.fromEntries([...lines].map(([key, line]) => [key, `${file}:${line}`]));
  if (result.success) return { values: result.data, origins };
  const [issue] = result.error.issues;
  const key = issue?.path.filter((part) => typeof part === 'string').join('.') ?? '';
  throw refuse(lines.get(key) ?? 1, `${key || 'the file'} must be ${issue?.message}, not ${described(issue?.input)}.`);
}

/** Checked token by token, before anything recursive sees the text. */
function offsetTooDeep(source: string): number | undefined {
  const parser = new Parser();
  for (const token of new Lexer().lex(source)) {
    Array.from(parser.next(token));
    if (parser.stack.length > MAX_DEPTH) return parser.offset;
  }
  return undefined;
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

function described(value: unknown): string {
  if (Array.isArray(value)) return 'a list';
  if (typeof value === 'object' && value !== null) return 'a mapping';
  return typeof value === 'string' ? JSON.stringify(withoutUrlCredentials(value).slice(0, 60)) : String(value);
}
