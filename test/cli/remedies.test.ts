import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { bin, hermes } from '../fixtures/cli.ts';
import { canMount, unshare } from '../fixtures/faults/abilities.ts';
import { makeRepo } from '../fixtures/repos/git.ts';
import { scratch, write } from '../fixtures/scratch.ts';

test("a repository of another user's names safe.directory", async () => {
  const repo = makeRepo();
  const { stderr } = await hermes(repo, ['worktree', 'list'], { env: { GIT_TEST_ASSUME_DIFFERENT_OWNER: '1' } });
  expect(stderr.split('\n')).toEqual([
    `error: ${repo} belongs to another user, so git refuses to work in it.`,
    `If you trust it, run \`git config --global --add safe.directory ${repo}\`.`,
  ]);
});

test.runIf(canMount()).each([
  ['-o ro none "$0"', /^The home folder .* is read-only\. Make it writable, or set HERMES_HOME/],
  [
    '-o size=16k none "$0"; cat /dev/zero >"$0/filler" 2>/dev/null',
    /^The disk that holds .*\.hermes is full\. Free some space/,
  ],
])('a home that is mounted with %s is named, with the remedy', async (how, remedy) => {
  const [cwd, home] = [makeRepo(), process.env.HERMES_HOME];
  mkdirSync(home);
  for (const args of [
    ['-w', '--', 'true'],
    ['sessions', 'list'],
  ]) {
    const command = ['sh', '-c', `mount -t tmpfs ${how}; exec "$@"`, home, process.execPath, bin, ...args];
    const { stderr } = await execa('unshare', unshare('--mount', ...command), { cwd, reject: false });
    expect(stderr.split('\n').slice(-2)).toEqual([expect.stringMatching(/^error: /), expect.stringMatching(remedy)]);
  }
});

test.runIf(canMount())('a run on a disk that is too small for a checkout says how to go on', async () => {
  const [repo, disk] = [makeRepo({ files: { large: 'x'.repeat(2 << 20) } }), scratch()];
  const file = join(write(scratch(), { 'lanes.yaml': '- command: touch a' }), 'lanes.yaml');
  const script = `mount -t tmpfs -o size=3500k none "$0"; cp -a ${repo}/. "$0"; cd "$0"; exec "$@"`;
  const command = ['sh', '-c', script, disk, process.execPath, bin, 'run', file];
  const { stderr } = await execa('unshare', unshare('--mount', ...command), { reject: false });
  expect(stderr).toMatch(/usually means a full disk, and this one has .* free\. .*`hermes run --retry-failed`/);
});

test.runIf(canMount()).each([[[]], [['--land']]])(
  'a lane whose end the disk has no room to record still needs a person: %j',
  async (flags) => {
    const [repo, disk] = [makeRepo(), scratch()];
    // The long command keeps its record from fitting in what is left of a page.
    const lanes = `- {name: one, command: 'cat /dev/zero >../../.git/filler; seq 5000; false ${'x'.repeat(9000)}'}`;
    const file = join(write(scratch(), { 'lanes.yaml': lanes }), 'lanes.yaml');
    const script = `mount -t tmpfs -o size=4m none "$0"; cp -a ${repo}/. "$0"; cd "$0"; exec "$@"`;
    const command = ['sh', '-c', script, disk, process.execPath, bin, 'run', file, '--json', ...flags];
    const { stdout } = await execa('unshare', unshare('--mount', ...command), { reject: false });
    expect(JSON.parse(stdout)).toMatchObject({
      ok: false,
      lanes: [{ status: 'failed' }],
      needs_person: [{ name: 'one' }],
    });
  },
);
