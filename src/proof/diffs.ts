import { type Git, linesOf } from '../git/run.js';

/** The new `mode oid` of each changed path. Paths are Latin-1 readings of the bytes, so no two are confused. */
export type Diff = Map<string, string>;

export function isDeletion(value: string): boolean {
  return value.startsWith('000000');
}

/** What `to` changes, compared with `from`. */
export interface Span {
  from: string;
  to: string;
}

const EXACT = [
  '--stdin',
  '--always',
  '-r',
  '--no-renames',
  '--ignore-submodules=none',
  '--no-ext-diff',
  '--no-textconv',
];

const inputFor = (spans: readonly Span[]): string => linesOf(spans.map(({ from, to }) => `${to} ${from}`));

/** Hands over the diff of each span in turn, from one git process. */
export async function eachDiff(
  git: Git,
  spans: readonly Span[],
  take: (diff: Diff, at: number) => void,
): Promise<void> {
  if (spans.length === 0) return;
  let at = -1;
  let diff: Diff = new Map();
  let value: string | undefined;
  const options = { input: inputFor(spans), separator: '\0', encoding: 'latin1' } as const;
  await git.each(['diff-tree', ...EXACT, '--raw', '--no-abbrev', '-z'], options, (field) => {
    if (value !== undefined) {
      diff.set(field, value);
      value = undefined;
    } else if (field.startsWith(':')) {
      const [, mode, , oid] = field.split(' ');
      value = `${mode} ${oid}`;
    } else {
      if (at >= 0) take(diff, at);
      at += 1;
      diff = new Map();
      if (field !== spans[at]?.to) throw new Error(`git diff-tree printed something unexpected: ${field}`);
    }
  });
  if (at !== spans.length - 1) throw new Error(`git diff-tree answered ${at + 1} of ${spans.length} questions`);
  take(diff, at);
}

export async function readDiffs(git: Git, spans: readonly Span[]): Promise<Diff[]> {
  const diffs: Diff[] = [];
  await eachDiff(git, spans, (diff) => diffs.push(diff));
  return diffs;
}

/** New paths by old path, of the files that the spans renamed. */
export async function readRenames(git: Git, spans: readonly Span[]): Promise<Map<string, string>> {
  const renames = new Map<string, string>();
  if (spans.length === 0) return renames;
  const fields: string[] = [];
  const args = ['diff-tree', '--stdin', '--no-commit-id', '-r', '-M', '--diff-filter=R', '--name-status', '-z'];
  await git.each(args, { input: inputFor(spans), separator: '\0', encoding: 'latin1' }, (field) => fields.push(field));
  for (let at = 0; at < fields.length; at += 3) renames.set(fields[at + 1] ?? '', fields[at + 2] ?? '');
  return renames;
}

/** Patch IDs by the `to` of each span. They ignore whitespace, so they point at a candidate and prove nothing. */
export async function patchIds(git: Git, spans: readonly Span[]): Promise<Map<string, string[]>> {
  const ids = new Map<string, string[]>();
  if (spans.length === 0) return ids;
  const patches = git.stream(['diff-tree', ...EXACT, '--patch', '--unified=0', '--full-index'], {
    input: inputFor(spans),
  });
  for (const line of await git.lines(['patch-id', '--stable'], { input: patches })) {
    const [id = '', commit = ''] = line.split(' ');
    ids.set(commit, [...(ids.get(commit) ?? []), id]);
  }
  return ids;
}
