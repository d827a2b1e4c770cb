import fc from 'fast-check';
import { expect, test } from 'vitest';
import { openRepository } from '../../src/git/repository.ts';
import { findRefuted } from '../../src/proof/added-lines.ts';
import { Lab } from '../../src/proof/trial-merge.ts';
import { gitWith } from '../fixtures/repos/archives.ts';
import { commit, git, makeRepo } from '../fixtures/repos/git.ts';

const edit = fc.record({
  at: fc.nat(299),
  cut: fc.nat(2),
  text: fc.constantFrom('', '}\n', 'new\n', 'line 7\n', 'x', 'a\r\nb\n'),
});
const edits = fc.array(edit, { maxLength: 3 });
const START = Array.from({ length: 300 }, (_, at) => (at % 5 === 0 ? '}\n' : `line ${at}\n`));
const apply = (all) =>
  all
    .toSorted((a, b) => b.at - a.at)
    .reduce((lines, { at, cut, text }) => lines.toSpliced(at, cut, text), START)
    .join('');

test('a look at the lines rules out many trials, and none that would have held', async () => {
  const repo = makeRepo();
  const samples = fc.sample(fc.tuple(edits, edits, fc.nat(3)), { numRuns: 300, seed: 1 });
  const texts = samples.flatMap(([ours, theirs, landed]) => [
    apply(ours),
    apply([...theirs, ...ours.slice(0, landed)]),
  ]);
  const stream = [apply([]), ...texts].map(
    (text) =>
      `commit refs/heads/all\ncommitter T <t@example.invalid> 1 +0000\ndata 0\nM 100644 inline f\ndata ${text.length}\n${text}\n`,
  );
  gitWith(repo, stream.join(''), 'fast-import', '--quiet');
  const [base, ...commits] = git(repo, 'rev-list', '--reverse', 'all').split('\n');
  const claims = samples.map((_, at) => ({
    base,
    head: commits[2 * at],
    container: commits[2 * at + 1],
    paths: ['f', 'none'],
  }));

  const lab = new Lab(await openRepository(repo));
  const [plausible, holds] = [new Set(await lab.plausible(claims)), await lab.run(claims)];
  await lab.close();
  expect(claims.filter((claim, at) => holds[at] && !plausible.has(claim))).toEqual([]);
  expect(holds.filter(Boolean).length).toBeGreaterThan(100);
  expect(claims.length - plausible.size).toBeGreaterThan(30);
});

test('a look at the lines leaves to a trial a line that the base has elsewhere', async () => {
  const repo = makeRepo();
  const [base, container, repeats, adds] = [
    [],
    [{ at: 7, cut: 1, text: '' }],
    [{ at: 290, cut: 0, text: 'line 7\n' }],
    [{ at: 290, cut: 0, text: 'new\n' }],
  ].map((all) => {
    commit(repo, { f: apply(all).replace(/line 7\d/g, 'other') });
    return git(repo, 'rev-parse', 'HEAD');
  });
  const claims = [repeats, adds].map((head) => ({ base, head, container, paths: ['f'] }));
  expect([...(await findRefuted((await openRepository(repo)).git, claims))]).toEqual([claims[1]]);
});
