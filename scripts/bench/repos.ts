/** The repositories that the benchmark measures on. */
import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Lab } from './lab.js';

export interface Fixture {
  repo: string;
  /** All but `main`. */
  branches: string[];
}

function init(lab: Lab, name: string): string {
  const repo = path.join(lab.dir, name);
  lab.git(lab.dir, ['init', '--quiet', '--initial-branch=main', repo]);
  return repo;
}

/** `main` and every `step`th of the newest pull requests of a mirror, whose objects are borrowed. */
export function pullRequests(lab: Lab, name: string, mirror: string, last: number, step = 1): Fixture {
  const repo = init(lab, name);
  const objects = lab.git(mirror, ['rev-parse', '--path-format=absolute', '--git-path', 'objects']);
  fs.writeFileSync(path.join(repo, '.git/objects/info/alternates'), `${objects}\n`);
  const pulls = lab
    .git(mirror, ['for-each-ref', '--format=%(refname) %(objectname)', 'refs/pull/*/head'])
    .split('\n')
    .map((line) => ({ number: Number(line.split('/')[2]), head: line.split(' ')[1] }))
    .sort((a, b) => b.number - a.number)
    .filter((_, at) => at < last && at % step === 0);
  if (pulls.length < last / step) throw new Error(`${mirror} has fewer than ${last} refs/pull/N/head.`);
  const refs = [
    `main ${lab.git(mirror, ['rev-parse', 'HEAD'])}`,
    ...pulls.map((one) => `pr-${one.number} ${one.head}`),
  ];
  lab.git(repo, ['update-ref', '--stdin'], refs.map((ref) => `create refs/heads/${ref}\n`).join(''));
  return { repo, branches: pulls.map(({ number }) => `pr-${number}`) };
}

/** Doubles the size of a checkout: every commit gains a copy of trunk's files, in `vendor/`. No diff changes. */
export function withVendoredCopy(lab: Lab, fixture: Fixture): Fixture {
  const git = (args: string[], input?: string): string[] => lab.git(fixture.repo, args, input).split('\n');
  const [copy] = git(['rev-parse', 'main^{tree}']);
  const marks = new Map<string, string>();
  const commits = git(['log', '--branches', '--reverse', '--topo-order', '--format=%H %T %ct %P']).map((line) => {
    const [commit = '', tree, time, ...parents] = line.trim().split(' ');
    marks.set(commit, `:${marks.size + 1}`);
    return [
      `reset refs/heads/main\ncommit refs/heads/main\nmark ${marks.get(commit)}`,
      `committer Bench <bench@example.invalid> ${time} +0000\ndata ${commit.length}\n${commit}`,
      ...parents.map((parent, at) => `${at === 0 ? 'from' : 'merge'} ${marks.get(parent)}`),
      `M 040000 ${tree} ""\nM 040000 ${copy} vendor\n\n`,
    ].join('\n');
  });
  const refs = git(['for-each-ref', '--format=%(refname) %(objectname)']).map((line) => {
    const [ref, commit = ''] = line.split(' ');
    return `reset ${ref}\nfrom ${marks.get(commit)}\n\n`;
  });
  git(['fast-import', '--quiet', '--force'], [...commits, ...refs].join(''));
  git(['reflog', 'expire', '--expire=now', '--all']);
  git(['reset', '--quiet', '--hard']);
  return fixture;
}

export interface Shape {
  files: number;
  commits?: number;
  /** Spread over all of trunk. Of four, one is unmerged, two were squashed, and one was squashed among other edits. */
  branches?: number;
}

export function synthetic(lab: Lab, name: string, { files, commits = 1, branches = 0 }: Shape): Fixture {
  const repo = init(lab, name);
  const stream: string[] = [];
  const texts = new Map<number, string[]>();
  const linesOf = (file: number): string[] =>
    texts.get(file) ?? Array.from({ length: 20 }, (_, line) => `export const value${line} = ${file};`);
  const put = (file: number, lines: readonly string[]): string => {
    const text = `${lines.join('\n')}\n`;
    const place = `packages/p${Math.floor(file / 1000)}/m${Math.floor(file / 25) % 40}/f${file}.ts`;
    return `M 100644 inline ${place}\ndata ${text.length}\n${text}`;
  };
  let time = 1_700_000_000;
  const commit = (branch: string, changes: string, mark = '', from = ''): void => {
    const who = `committer Bench <bench@example.invalid> ${time++} +0000`;
    stream.push(`commit refs/heads/${branch}\n${mark}${who}\ndata 1\nc\n${from}${changes}\n`);
  };
  const edit = (file: number, line: number, text: string): string => {
    texts.set(file, linesOf(file).with(line, text));
    return put(file, linesOf(file));
  };

  commit('main', Array.from({ length: files }, (_, file) => put(file, linesOf(file))).join(''), 'mark :1\n');
  const names: string[] = [];
  for (let at = 1; at < commits; at++) {
    const file = (at * 7919) % files;
    let changes = '';
    if (names.length < Math.floor((at * branches) / (commits - 1))) {
      const kind = names.length % 4;
      const branch = `topic-${names.length}`;
      names.push(branch);
      const done = linesOf(file).with(2, `// ${branch}`);
      commit(branch, put(file, done.with(2, `// draft of ${branch}`)), '', `from :${at}\n`);
      commit(branch, put(file, done));
      if (kind > 0) changes = edit(file, 2, `// ${branch}`);
      if (kind === 3) changes = edit(file, 17, `// beside ${branch}`);
    }
    commit('main', changes || edit(file, 10, `// ${at}`), `mark :${at + 1}\n`);
  }
  lab.git(repo, ['fast-import', '--quiet'], stream.join(''));
  lab.git(repo, ['repack', '-adfq']);
  lab.git(repo, ['reset', '--quiet', '--hard']);
  return { repo, branches: names };
}

/** One tree for each name, on the branch of that name. One that does not exist starts from `main`. */
export async function addTrees(lab: Lab, { repo, branches }: Fixture, names = branches): Promise<string[]> {
  fs.writeFileSync(path.join(repo, '.git/info/exclude'), '/.worktrees/\n');
  const trees = names.map((name) => {
    const tree = path.join(repo, '.worktrees', name);
    lab.git(repo, ['worktree', 'add', '--quiet', tree, ...(branches.includes(name) ? [name] : [])]);
    return tree;
  });
  await refresh(lab, trees);
  return trees;
}

/** Git reads again every file that is as new as the index, until it has written the index in a later second. */
export async function refresh(lab: Lab, checkouts: readonly string[]): Promise<void> {
  await sleep(1100);
  for (const checkout of checkouts) lab.git(checkout, ['status', '--porcelain']);
}

export const numbered = (prefix: string, amount: number): string[] =>
  Array.from({ length: amount }, (_, at) => `${prefix}-${at}`);
