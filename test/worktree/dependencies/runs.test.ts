// What the trees of one run share, and hand on to each other.
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { until } from '../../fixtures/cli.ts';
import { runShellLanes, statusesOf } from '../../fixtures/lanes.ts';
import { makeWorkspace, snapshotsOf } from '../../fixtures/packages.ts';
import { read, scratch, write } from '../../fixtures/scratch.ts';

const FILES = { 'node_modules/dep/old/a.js': 'a', 'node_modules/dep/lib/b.js': 'b', 'node_modules/dep/bin/c.js': 'c' };
/** Each entry, with its mode, and where it leads or what it holds. */
const DESCRIBE = `find node_modules/ | sort | while read -r name; do
  echo "$name $(ls -ld "$name" | cut -c1-10) $(readlink "$name" || { [ -d "$name" ] || cksum <"$name"; })"; done`;

/** The lane `last` begins once `first`, which has done `mess`, has landed and its tree is gone. */
async function landOneAfterAnother(repo, mess) {
  const out = scratch();
  const report = await runShellLanes(
    repo,
    {
      first: `{ ${DESCRIBE}; } >${out}/first; touch -t 202001010000 node_modules/dep/old; touch first; ${mess}`,
      wait: `while [ -e ../first ] || [ -e ../.trash ]; do sleep 0.05; done; touch wait`,
      last: `{ ${DESCRIBE}; } >${out}/last; find node_modules/ -type d -mtime +30 >${out}/old; node test.js && touch last`,
    },
    { jobs: 1, land: true },
  );
  expect(report.landings.map(({ status }) => status)).toEqual(['landed', 'landed', 'landed']);
  expect(read(out, 'last')).toBe(read(out, 'first'));
  return { wasHandedOn: read(out, 'old').includes('dep/old') };
}

test('a landed tree hands its install on, with nothing of what its lane did there', async () => {
  const [repo, outside] = [write(await makeWorkspace(), FILES), write(scratch(), { 'c.js': 'mine' })];
  const mess = `cd node_modules; mkdir -p .cache/x ghost; echo x >ghost/index.js; echo {} >.package-lock.json
    rm dep/index.js dep/cli.js lib; echo 'module.exports = "spoilt"' >dep/index.js; ln -s dep lib
    chmod 700 dep/lib; rm -rf dep/bin; ln -s ${outside} dep/bin`;
  expect(await landOneAfterAnother(repo, mess)).toEqual({ wasHandedOn: true });
  expect([readdirSync(outside), read(outside, 'c.js')]).toEqual([['c.js'], 'mine']);
  expect(existsSync(join(repo, '.git/hermes/snapshots', snapshotsOf(repo)[0], 'used'))).toBe(false);
  await until(() => readdirSync(join(repo, '.worktrees')).length === 0);
});

test.each([
  ['is removed', 'true'],
  ['stays', 'touch work'],
])('what a failed lane did through a link reaches no later tree, if its own %s', async (_, work) => {
  const repo = write(await makeWorkspace(), FILES);
  const spoil = 'chmod u+w node_modules/dep/lib/b.js; echo spoilt >node_modules/dep/lib/b.js';
  const report = await runShellLanes(
    repo,
    {
      mode: `${work}; chmod -x node_modules/dep/cli.js; false`,
      runs: 'node_modules/.bin/dep >runs',
      bytes: `${work}; ${spoil}; false`,
      reads: 'cp node_modules/dep/lib/b.js reads',
    },
    { jobs: 1 },
  );
  expect([statusesOf(report).runs, read(repo, '.worktrees/reads/reads')]).toEqual(['passed', 'b']);
});

test('what a lane has linked in place of its install stays where it is', async () => {
  const [repo, outside] = [write(await makeWorkspace(), FILES), write(scratch(), { 'c.js': 'mine' })];
  const mess = `rm -rf node_modules; ln -s ${outside} node_modules; echo node_modules >>.gitignore`;
  expect(await landOneAfterAnother(repo, mess)).toEqual({ wasHandedOn: false });
  expect(readdirSync(outside)).toEqual(['c.js']);
});

test('a package that is installed during a run reaches its later trees', async () => {
  const repo = await makeWorkspace();
  const report = await runShellLanes(
    repo,
    {
      first: `mkdir ${repo}/node_modules/dep/new; echo fresh >${repo}/node_modules/dep/new/index.js`,
      last: 'cp node_modules/dep/new/index.js last',
    },
    { jobs: 1 },
  );
  expect([statusesOf(report).last, read(repo, '.worktrees/last/last')]).toEqual(['passed', 'fresh\n']);
});
