/** Reads a file of lanes: YAML or JSON, JSON Lines, or one prompt a line. What its values mean is left to `plan.ts`. */
import path from 'node:path';
import { distance } from 'fastest-levenshtein';
import { isMap, isNode, isScalar, isSeq } from 'yaml';
import { isRecord, parseObject } from '../agent/messages.js';
import { errorAt, parseYaml, type YamlFile } from '../config/yaml-document.js';
import { type Entry, LANE_KEYS, type LaneSource, MAX_LANES, tidyKey } from './plan.js';

export type LaneFormat = 'yaml' | 'jsonl' | 'lines';

const isComment = (line: string): boolean => /^\s*(#(\s|#|$)|$)/.test(line);

/** A file that is meant as YAML must never be run line by line as prompts, so anything like it counts as YAML. */
function formatOf(file: string, text: string): LaneFormat {
  const ending = path.extname(file).toLowerCase();
  if (ending === '.yaml' || ending === '.yml') return 'yaml';
  const lines = text.split('\n').filter((line) => !isComment(line));
  const first = lines[0]?.trim() ?? '';
  if (/^\.(jsonl|ndjson)$/.test(ending) || (first.startsWith('{') && lines.length > 1 && parseObject(first)))
    return 'jsonl';
  const keyOf = (line: string): string => tidyKey(/^(?:- +)?([\w-]{1,20}) *:(\s|$)/.exec(line)?.[1] ?? '');
  // "Issue: the button is blue" is a prompt.
  const isProse = /^issues? *: *(?!["']?#?\d+["']?$)/i.test(first);
  const isNearKey = !isProse && [...LANE_KEYS, 'lanes'].some((key) => distance(keyOf(first), key) <= 1);
  const looksLikeYaml =
    /^(---|```|%YAML|(- +)?\{|\[\s*([{"]|$))/.test(first) || isNearKey || lines.some((line) => keyOf(line) === 'lanes');
  return ending === '.json' || looksLikeYaml ? 'yaml' : 'lines';
}

export function parseLaneFile(file: string, source: string, format?: LaneFormat): LaneSource {
  const text = source.replace(/\r\n?/g, '\n');
  const kind = format ?? formatOf(file, text);
  if (kind === 'yaml') return fromYaml(file, parseYaml(file, text));
  const lines = text.split('\n').flatMap((line, at) => (isComment(line) ? [] : { line: line.trim(), number: at + 1 }));
  const [first] = lines;
  if (kind === 'jsonl' && first?.line.startsWith('['))
    throw errorAt(
      file,
      first.number,
      'this is a JSON array, and JSON Lines has one object on each line. Name the file .json, or pass --format yaml.',
    );
  const surplus = lines[MAX_LANES];
  if (surplus) throw errorAt(file, surplus.number, `a run has at most ${MAX_LANES} lanes.`);
  const read = { tokens: 0 };
  const lanes = lines.map(({ line, number }): Entry => {
    if (kind === 'lines') return { values: { prompt: line }, lines: {}, line: number };
    const yaml = parseYaml(file, line, number, read);
    if (!parseObject(line)) throw errorAt(file, number, 'this line is not one JSON object.');
    return entryOf(yaml, yaml.document.contents, yaml.data());
  });
  return { file, lanes };
}

function fromYaml(file: string, yaml: YamlFile): LaneSource {
  const [top, data] = [yaml.document.contents, yaml.data() ?? []];
  const each = (node: unknown, items: unknown[]): Entry[] =>
    items.map((item, at) => entryOf(yaml, isSeq(node) ? node.items[at] : node, item));
  if (Array.isArray(data)) return { file, lanes: each(top, data) };
  if (!isRecord(data)) throw yaml.refuse(1, 'expected a list of lanes, under the key `lanes`.');
  const whole = entryOf(yaml, top, data);
  const { lanes, ...defaults } = whole.values;
  if (lanes === undefined && (defaults.prompt ?? defaults.command ?? defaults.issue) !== undefined)
    return { file, lanes: [whole] };
  if (lanes !== undefined && !Array.isArray(lanes))
    throw yaml.refuse(whole.lines.lanes ?? 1, 'lanes must be a list, with a "- " before each lane.');
  const list = isMap(top) ? top.items.find(({ key }) => tidyKey(String(key)) === 'lanes')?.value : undefined;
  return { file, defaults: { ...whole, values: defaults }, lanes: each(list, lanes ?? []) };
}

function entryOf({ lineAt, refuse }: YamlFile, node: unknown, data: unknown): Entry {
  const lineOf = (one: unknown): number => lineAt(isNode(one) ? one.range?.[0] : 0);
  const checkWhole = (value: unknown): void => {
    if (isScalar(value) && value.type === 'PLAIN' && /^[^\s#]/.test(value.comment ?? '')) {
      throw refuse(
        lineOf(value),
        `YAML takes "#${value.comment?.slice(0, 20)}" for a comment. Put the whole text in quotes.`,
      );
    }
  };
  checkWhole(node);
  if (typeof data === 'string') return { values: { prompt: data }, lines: {}, line: lineOf(node) };
  if (!isRecord(data)) throw refuse(lineOf(node), 'a lane must be a prompt, or a mapping with a prompt or a command.');
  const lines = new Map<string, number>();
  for (const { key, value } of isMap(node) ? node.items : []) {
    const name = tidyKey(isScalar(key) ? String(key.source) : '');
    if (lines.has(name)) throw refuse(lineOf(key), `${name} is set twice; it is also on line ${lines.get(name)}.`);
    lines.set(name, lineOf(key));
    if (name === 'prompt' || name === 'issue') checkWhole(value);
  }
  const values = Object.fromEntries(Object.entries(data).map(([key, value]) => [tidyKey(key), value]));
  return { values, lines: Object.fromEntries(lines), line: lineOf(node) };
}
