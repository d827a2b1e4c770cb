/** Each row sets up once, then gives a function that measures one round: the baseline and ours, one after the other. */
import fs from 'node:fs';
import path from 'node:path';
import { shellWord } from '../../src/base/text.js';
import type { Listing, PruneReport } from '../../src/index.js';
import { expectCount, type Lab } from './lab.js';
import { addPeerTrees, runPeer } from './peer.js';
import { addTrees, type Fixture, numbered, pullRequests, refresh, synthetic, withVendoredCopy } from './repos.js';

export interface Round {
  baseline: number;
  ours: number;
  peer?: number;
  peakMb?: number;
}

export interface Setting {
  lab: Lab;
  mirror: string;
  peer?: string;
  /** The warm-up included. */
  rounds: number;
}

export interface Row {
  id: string;
  work: string;
  baseline: string;
  target: number;
  needsMirror?: boolean;
  /** How many times the usual number of rounds a quick row gets. */
  repeat?: number;
  prepare(setting: Setting): Promise<() => Promise<Round>>;
}

async function list(lab: Lab, repo: string, wanted: Partial<Record<'trees' | 'branches', number>>): Promise<number> {
  const { seconds, stdout } = await lab.hermes(repo, ['worktree', 'list', '--json']);
  checkListing(stdout, wanted);
  return seconds;
}

export function checkListing(json: string, { trees = 0, branches }: { trees?: number; branches?: number }): void {
  const listing: Listing = JSON.parse(json);
  expectCount('measured trees', listing.trees.filter(({ size_mb }) => size_mb).length, trees);
  if (branches) expectCount('branches besides main', listing.branches.length - 1, branches);
  expectCount('failed checks', json.match(/keep-unverified|cannot tell/g)?.length ?? 0, 0);
}

async function againstCherry(lab: Lab, { repo, branches }: Fixture): Promise<Round> {
  const baseline = (await lab.loop(repo, branches, 'git cherry main "$x"')).seconds;
  return { baseline, ours: await list(lab, repo, { branches: branches.length }) };
}

/** One of every eight of the 400, or the newest 50, on which `git cherry` has little to do. */
function realTrees(lab: Lab, name: string, mirror: string, step: 1 | 8): Fixture {
  return withVendoredCopy(lab, pullRequests(lab, name, mirror, 50 * step, step));
}

async function auditing({ lab, mirror, peer }: Setting, step: 1 | 8): Promise<() => Promise<Round>> {
  const fixture = realTrees(lab, 'repo', mirror, step);
  const trees = await addTrees(lab, fixture);
  const twin = peer && realTrees(lab, 'twin', mirror, step);
  if (twin) await refresh(lab, await addPeerTrees(lab, peer, twin.repo, twin.branches));
  const audit = 'cd "$x"; git status --porcelain; git cherry main; du -sk .; find . -newer .git';
  return async () => {
    lab.resetHome();
    await lab.settle();
    return {
      baseline: (await lab.loop(fixture.repo, trees, audit)).seconds,
      ours: await list(lab, fixture.repo, { trees: 50 }),
      peer: twin ? (await runPeer(lab, peer, twin.repo, ['ls'])).seconds : undefined,
    };
  };
}

async function listingSmall({ lab }: Setting, trees: number): Promise<() => Promise<Round>> {
  const fixture = synthetic(lab, 'repo', { files: 100, commits: 20, branches: trees });
  await addTrees(lab, fixture);
  return async () => {
    lab.resetHome();
    const baseline = await nodeAlone(lab);
    const { seconds, stdout } = await lab.hermes(fixture.repo, ['worktree', 'list']);
    expectCount('rows', stdout.match(/^(main|topic-\d).*(trunk|unmerged|squashed)/gm)?.length ?? 0, trees + 1);
    return { baseline, ours: seconds };
  };
}

function makeHalfDirty(lab: Lab, trees: readonly string[]): void {
  for (const tree of trees.filter((_, at) => at % 2 === 0)) {
    const [staged = '', edited = ''] = lab.git(tree, ['ls-files', '*.md']).split('\n');
    for (const file of [staged, edited, 'notes.txt'])
      fs.appendFileSync(path.join(tree, file), `${tree} ${Date.now()}\n`);
    lab.git(tree, ['add', staged]);
  }
}

async function launching({ lab, peer }: Setting, fromSpare: boolean): Promise<() => Promise<Round>> {
  const { repo } = synthetic(lab, 'repo', { files: 50_000 });
  const plain = path.join(lab.dir, 'plain');
  let round = 0;
  return async () => {
    if (fromSpare) await lab.hermes(repo, ['worktree', 'warm', '1']);
    // Trunk has moved since the spare was made.
    for (const file of numbered(`added-${++round}`, 10)) fs.writeFileSync(path.join(repo, file), file);
    lab.git(repo, ['add', '.']);
    lab.git(repo, ['commit', '--quiet', '--message=More']);
    await refresh(lab, [repo]);
    await lab.settle();
    const baseline = (await lab.time(repo, 'git', ['worktree', 'add', '-b', `plain-${round}`, plain])).seconds;
    lab.git(repo, ['worktree', 'remove', plain]);
    await lab.settle();
    const ours = await lab.hermes(repo, ['-w', '--', 'ls']);
    expectCount('added files', ours.stdout.match(/^added-/gm)?.length ?? 0, round * 10);
    await lab.settle();
    if (!peer || fromSpare) return { baseline, ours: ours.firstOutput };
    const theirs = await runPeer(lab, peer, repo, ['new', 'peer']);
    await runPeer(lab, peer, repo, ['rm', '--force', 'peer']);
    return { baseline, ours: ours.firstOutput, peer: theirs.seconds };
  };
}

const nodeAlone = async (lab: Lab): Promise<number> => (await lab.time(lab.dir, process.execPath, ['-e', '0'])).seconds;

export const ROWS: Row[] = [
  {
    id: 'branches',
    work: '`worktree list`, 400 real pull-request branches',
    baseline: 'a `git cherry` loop',
    target: 0.08,
    needsMirror: true,
    async prepare({ lab, mirror }) {
      const fixture = pullRequests(lab, 'repo', mirror, 400);
      return () => {
        lab.resetHome();
        return againstCherry(lab, fixture);
      };
    },
  },
  {
    id: 'cached',
    work: 'The same, cached, after trunk gains a commit',
    baseline: 'the same',
    target: 0.05,
    needsMirror: true,
    async prepare({ lab, mirror, rounds }) {
      const fixture = pullRequests(lab, 'repo', mirror, 400);
      const commits = lab.git(fixture.repo, ['rev-list', '--first-parent', `-${rounds + 1}`, 'main']).split('\n');
      const advance = (): string => lab.git(fixture.repo, ['update-ref', 'refs/heads/main', commits.pop() ?? '']);
      advance();
      await list(lab, fixture.repo, {});
      return () => {
        advance();
        return againstCherry(lab, fixture);
      };
    },
  },
  {
    id: 'trees',
    work: '`worktree list`, 50 trees on every eighth of those branches',
    baseline: 'a loop of `git status`, `git cherry`, `du`, `find -newer`',
    target: 0.3,
    needsMirror: true,
    prepare: (setting) => auditing(setting, 8),
  },
  {
    id: 'new-trees',
    work: 'The same, on the 50 newest',
    baseline: 'the same',
    target: 0.3,
    needsMirror: true,
    prepare: (setting) => auditing(setting, 1),
  },
  {
    id: 'sweep',
    work: '`worktree sweep`, 500 trees of 1,000 files, none due',
    baseline: '`git status` in each',
    target: 0.1,
    async prepare({ lab }) {
      const fixture = synthetic(lab, 'repo', { files: 1000 });
      const trees = await addTrees(lab, fixture, numbered('hermes', 500));
      return async () => {
        lab.resetHome();
        fs.rmSync(path.join(fixture.repo, '.git/hermes'), { recursive: true, force: true });
        await lab.settle();
        const baseline = (await lab.loop(fixture.repo, trees, 'git -C "$x" status --porcelain')).seconds;
        const { seconds, stdout } = await lab.hermes(fixture.repo, ['worktree', 'sweep', '--no-fetch', '--json']);
        const { sweep }: PruneReport = JSON.parse(stdout);
        expectCount('young trees', sweep.filter(({ action }) => action === 'skip-young').length, 500);
        return { baseline, ours: seconds };
      };
    },
  },
  {
    id: 'prune',
    work: '`worktree prune`, 50 trees on real branches, half of them dirty',
    baseline: 'a loop of `git stash -u` and `git worktree remove --force`',
    target: 1.5,
    needsMirror: true,
    async prepare({ lab, mirror }) {
      const fixture = realTrees(lab, 'repo', mirror, 8);
      const { repo } = fixture;
      const refs = lab.git(repo, ['for-each-ref', '--format=update %(refname) %(objectname)']);
      const fill = async (): Promise<string[]> => {
        lab.git(repo, ['update-ref', '--stdin'], `${refs}\n`);
        const trees = await addTrees(lab, fixture);
        makeHalfDirty(lab, trees);
        lab.resetHome('worktrees: {idle_hours: {named: 0}}');
        await lab.settle();
        return trees;
      };
      return async () => {
        const body = 'git -C "$x" stash -u; git worktree remove --force "$x"';
        const baseline = (await lab.loop(repo, await fill(), body)).seconds;
        await fill();
        const { seconds, stdout } = await lab.hermes(repo, ['worktree', 'prune', '--json']);
        expectCount('removals', (JSON.parse(stdout) as PruneReport).sweep.filter(({ ref }) => ref).length, 50);
        expectCount('folders left', fs.readdirSync(path.join(repo, '.worktrees')).length, 0);
        return { baseline, ours: seconds };
      };
    },
  },
  {
    id: 'launch',
    work: '`hermes -w -- COMMAND` until it starts, 50,000 files',
    baseline: '`git worktree add`',
    target: 1.15,
    prepare: (setting) => launching(setting, false),
  },
  {
    id: 'spare',
    work: 'The same, from a spare that is one commit behind',
    baseline: 'the same',
    target: 0.15,
    prepare: (setting) => launching(setting, true),
  },
  {
    id: 'leave',
    work: 'From the end of that command until the prompt is back, at a terminal',
    baseline: '`git status`',
    target: 3,
    async prepare({ lab }) {
      const { repo } = synthetic(lab, 'repo', { files: 50_000 });
      await refresh(lab, [repo]);
      return async () => {
        await lab.settle();
        const baseline = (await lab.time(repo, 'git', ['status'])).seconds;
        const command = [
          process.execPath,
          process.env.HERMES_BIN ?? '',
          '-w',
          '--',
          ...['sh', '-c', 'sleep 2; date +at%s%3N'],
        ]
          .map(shellWord)
          .join(' ');
        const { stdout } = await lab.time(repo, 'script', ['-qec', command, '/dev/null']);
        const ours = (Date.now() - Number(/at(\d{13})/.exec(stdout)?.[1])) / 1000;
        await lab.settle();
        expectCount('worktrees', lab.git(repo, ['worktree', 'list']).split('\n').length, 1);
        return { baseline, ours };
      };
    },
  },
  {
    id: 'version',
    work: '`hermes --version`',
    baseline: '`node -e 0`',
    target: 1.5,
    repeat: 8,
    async prepare({ lab }) {
      return async () => ({ baseline: await nodeAlone(lab), ours: (await lab.hermes(lab.dir, ['--version'])).seconds });
    },
  },
  {
    id: 'small',
    work: '`worktree list`, a small repository with no trees',
    baseline: 'the same',
    target: 3,
    repeat: 8,
    prepare: (setting) => listingSmall(setting, 0),
  },
  {
    id: 'small-trees',
    work: 'The same, with two trees: one squashed, one unmerged',
    baseline: 'the same',
    target: 3,
    repeat: 8,
    prepare: (setting) => listingSmall(setting, 2),
  },
];
