/** Undo records keep a removed tree's or deleted branch's commits reachable, whatever `git gc` does. */
import path from 'node:path';
import { randomHex, readIfAny } from '../base/files.js';
import { type Commit, composeCommit, lookUp, reachable, readGraph } from '../git/objects.js';
import { HEADS } from '../git/refs.js';
import type { Registration } from '../git/registrations.js';
import type { Repository } from '../git/repository.js';
import { type Git, linesOf } from '../git/run.js';
import { privateRefs } from '../inspect/git-state.js';
import { safeName } from '../worktree/names.js';
import { messageWith, stamp, UNDO_REFS, type UndoMeta } from './format.js';

export interface Holder {
  head: string;
  /** Full names of the refs whose reflogs will be deleted. */
  refs: string[];
  /** Other commits that only it may remember. */
  also?: string[];
}

const PSEUDO_REFS = ['ORIG_HEAD', 'MERGE_HEAD', 'MERGE_AUTOSTASH', 'CHERRY_PICK_HEAD', 'REBASE_HEAD'];

/** The commits that a registration remembers, other than those that a walk of its reflogs shows. */
export async function looseCommits(repo: Repository, { adminDir, branch }: Registration): Promise<string[]> {
  const git = repo.git.at(adminDir);
  const own = await privateRefs(git, adminDir);
  // A reflog line starts with the commit that was left, which no other line names once older ones have expired.
  const files = [
    ...['logs/HEAD', 'rebase-merge/autostash', 'rebase-apply/autostash'].map((name) => path.join(adminDir, name)),
    ...(branch ? [path.join(repo.commonDir, 'logs', HEADS, branch)] : []),
  ];
  const named = files.flatMap((file) => readIfAny(file)?.match(/^(?!0{40})[0-9a-f]{40,64}/gm) ?? []);
  const revisions = [...new Set([...PSEUDO_REFS, ...own.keys(), ...named])].map((name) => `${name}^{commit}`);
  return (await lookUp(git, revisions)).filter((oid) => oid !== undefined);
}

/** For each holder, the tips of the commits that its reflogs reach and neither its head nor trunk does. */
export async function findPins(
  git: Git,
  holders: readonly Holder[],
  trunkTips: readonly string[],
): Promise<string[][]> {
  const logged = new Map<string, Set<string>>();
  const input = linesOf(new Set(holders.flatMap(({ refs }) => refs)));
  const args = ['log', '--walk-reflogs', '--no-notes', '--format=%H %gD', '--ignore-missing', '--stdin', '--'];
  await git.each(args, { input, separator: '\n' }, (line) => {
    const [, oid = '', ref = ''] = /^(\w+) (.+)@\{[^}]*\}$/.exec(line) ?? [];
    logged.set(ref, (logged.get(ref) ?? new Set<string>()).add(oid));
  });
  const remembered = holders.map(({ refs, also = [] }) => [
    ...also,
    ...refs.flatMap((ref) => [...(logged.get(ref) ?? [])]),
  ]);
  const graph = await readGraph(git, new Set([...holders.map(({ head }) => head), ...remembered.flat()]), trunkTips);
  return holders.map(({ head }, at) => {
    const kept = reachable(graph, [head]);
    const others = [...new Set(remembered[at])].filter((oid) => graph.has(oid) && !kept.has(oid));
    const covered = reachable(
      graph,
      others.flatMap((oid) => graph.get(oid) ?? []),
    );
    return others.filter((oid) => !covered.has(oid));
  });
}

export type UndoFacts = Omit<UndoMeta, 'version' | 'created' | 'created_ms'>;

export interface UndoRecord extends Commit {
  ref: string;
}

/** Composes records without storing them. */
export async function composeUndoRecords(
  repo: Repository,
  all: readonly UndoFacts[],
  at: number,
): Promise<UndoRecord[]> {
  const trees = await lookUp(
    repo.git,
    all.map(({ head }) => `${head}^{tree}`),
  );
  return all.map((facts, position) => {
    const tree = trees[position];
    if (!tree) throw new Error(`the commit ${facts.head} cannot be read`);
    const meta: UndoMeta = { version: 1, ...facts, created: Math.floor(at / 1000), created_ms: at };
    const parents = [facts.head, ...facts.pinned, ...(facts.snapshot ? [facts.snapshot] : [])];
    const message = messageWith(`hermes undo record: ${facts.name}`, meta);
    const ref = `${UNDO_REFS}${safeName(facts.name)}--${stamp(at)}-${randomHex(6)}`;
    return { ref, ...composeCommit(repo.objectFormat, { tree, parents, message, at }) };
  });
}
