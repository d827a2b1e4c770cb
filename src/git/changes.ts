import { type Git, type GitOptions, linesOf } from './run.js';
import type { TreeEntry } from './status.js';

/** A rename is a deletion and an addition. */
export interface Change {
  path: string;
  /** Git's letter: `A`, `D`, `M` or `T`. */
  kind: string;
  /** Lines. A binary file has none. */
  added: number;
  deleted: number;
}

/** What differs across each range of commits, in one process. */
export async function readChanges(
  git: Git,
  ranges: readonly { from: string; to: string }[],
  options: GitOptions = {},
): Promise<Change[][]> {
  const asked = ranges.filter(({ from, to }) => from !== to);
  const args = [
    'diff-tree',
    '--stdin',
    '--always',
    '-r',
    '-z',
    '--raw',
    '--numstat',
    '--no-renames',
    '--ignore-submodules=none',
  ];
  const input = linesOf(asked.map(({ from, to }) => `${to} ${from}`));
  const fields = asked.length > 0 ? await git.fields(args, { ...options, input }) : [];
  const answers: Map<string, Change>[] = [];
  for (let at = 0; at < fields.length; at++) {
    const field = fields[at] ?? '';
    const [, added, deleted, file = ''] = /^(\d+|-)\t(\d+|-)\t(.*)$/s.exec(field) ?? [];
    if (added)
      Object.assign(answers.at(-1)?.get(file) ?? {}, { added: Number(added) || 0, deleted: Number(deleted) || 0 });
    else if (field.startsWith(':')) {
      const path = fields[++at] ?? '';
      answers.at(-1)?.set(path, { path, kind: field.slice(-1), added: 0, deleted: 0 });
    } else answers.push(new Map());
  }
  if (answers.length !== asked.length)
    throw new Error(`git diff-tree answered ${answers.length} of ${asked.length} questions`);
  return ranges.map(({ from, to }) => (from === to ? [] : [...(answers.shift()?.values() ?? [])]));
}

/** What becomes of one path. */
export interface Step {
  file: string;
  before?: TreeEntry;
  after?: TreeEntry;
}

/** Between two commits or trees. */
export async function readSteps(git: Git, from: string, to: string): Promise<Step[]> {
  const diff = ['diff-tree', '-r', '-z', '--raw', '--no-renames', '--ignore-submodules=none', from, to, '--'];
  const fields = await git.fields(diff);
  const entry = (mode = '', oid = ''): TreeEntry | undefined => (Number(mode) ? { mode, oid } : undefined);
  return Array.from({ length: fields.length / 2 }, (_, at) => {
    const [oldMode, newMode, oldOid, newOid] = fields[2 * at]?.slice(1).split(' ') ?? [];
    return { file: fields[2 * at + 1] ?? '', before: entry(oldMode, oldOid), after: entry(newMode, newOid) };
  });
}
