import fs from 'node:fs';
import path from 'node:path';
import type { ConflictReport, RunReport } from '../../src/index.js';
import { expectCount } from './lab.js';
import { addTrees, numbered, refresh, synthetic } from './repos.js';
import type { Row } from './rows.js';
import { measured } from './scale.js';

const JOBS = 4;
const TASK = 'echo $PWD > done.txt';

/** Git fails now and then on another's half-written registration, hence the second try. */
const BY_HAND = `add() { git worktree add -q -B "hermes/$0" ".worktrees/$0" main; }; add || add || exit 255
  cd ".worktrees/$0" && sh -c '${TASK}' && git add -A && git commit -qm "$0" && git diff --numstat main`;

export const LANE_ROWS: Row[] = [
  {
    id: 'lanes',
    work: `\`run -j ${JOBS}\`, 100 lanes that each write a file, in 100 files`,
    baseline: `\`xargs -P ${JOBS}\` over \`git worktree add\`, the command, \`add\`, \`commit\` and \`diff\``,
    target: 1.5,
    async prepare({ lab }) {
      const names = numbered('lane', 100);
      const file = path.join(lab.dir, 'lanes.json');
      fs.writeFileSync(file, JSON.stringify(names.map((name) => ({ name, command: ['sh', '-c', TASK] }))));
      return async () => {
        const [theirs = '', ours = ''] = ['theirs', 'ours'].map((name) => synthetic(lab, name, { files: 100 }).repo);
        await lab.settle();
        const script = await lab.time(theirs, 'sh', [
          '-c',
          `printf '%s\\n' "$@" | xargs -n 1 -P ${JOBS} sh -c "$0"`,
          BY_HAND,
          ...names,
        ]);
        expectCount("the script's commits", script.stdout.match(/done\.txt/g)?.length ?? 0, 100);
        const { seconds, stdout, peakMb } = await measured(lab, ours, ['run', file, '-j', `${JOBS}`, '--json']);
        expectCount(
          'passed lanes',
          (JSON.parse(stdout) as RunReport).lanes.filter(({ status }) => status === 'passed').length,
          100,
        );
        await lab.settle();
        lab.run('/', 'rm', ['-rf', theirs, ours]);
        lab.resetHome();
        return { baseline: script.seconds, ours: seconds, peakMb };
      };
    },
  },
  {
    id: 'conflicts',
    work: '`conflicts`, 50 lanes that each change 3 of 100 files',
    baseline: 'a `git merge-tree` loop over all pairs',
    target: 0.2,
    repeat: 2,
    async prepare({ lab }) {
      const fixture = synthetic(lab, 'repo', { files: 100 });
      const names = numbered('lane', 50);
      const trees = await addTrees(lab, fixture, names);
      const files = lab.git(fixture.repo, ['ls-files']).split('\n');
      let seed = 1;
      const below = (limit: number): number => {
        seed = (seed * 48_271) % 2_147_483_647;
        return seed % limit;
      };
      for (const tree of trees) {
        for (const _ of [1, 2, 3]) {
          const file = path.join(tree, files[below(files.length)] ?? '');
          fs.writeFileSync(file, fs.readFileSync(file, 'utf8').split('\n').with(below(20), `// ${tree}`).join('\n'));
        }
        lab.git(tree, ['commit', '--quiet', '--all', '--message=Work']);
      }
      await refresh(lab, trees);
      const pairs = names.flatMap((one, at) => names.slice(at + 1).map((other) => `${one} ${other}`));
      const found = path.join(lab.dir, 'found');
      return async () => {
        fs.writeFileSync(found, '');
        const baseline = await lab.loop(
          fixture.repo,
          pairs,
          `git merge-tree --write-tree $x || echo "$x" >>'${found}'`,
        );
        const { seconds, stdout } = await lab.hermes(fixture.repo, ['conflicts', '--json']);
        const ours = (JSON.parse(stdout) as ConflictReport).conflicts.map(({ lanes }) => lanes.toSorted().join());
        const theirs = fs
          .readFileSync(found, 'utf8')
          .trim()
          .split('\n')
          .map((pair) => pair.split(' ').sort().join());
        expectCount('conflicts', ours.length, theirs.length);
        expectCount("of git's conflicts", theirs.filter((pair) => ours.includes(pair)).length, theirs.length);
        return { baseline: baseline.seconds, ours: seconds };
      };
    },
  },
];
