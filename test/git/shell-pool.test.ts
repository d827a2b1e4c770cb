import { randomBytes } from 'node:crypto';
import { beforeEach, describe, expect, test } from 'vitest';
import { Git, GitKilled } from '../../src/git/run.ts';
import { until } from '../fixtures/cli.ts';
import { isLinux } from '../fixtures/faults/abilities.ts';
import { installProgram } from '../fixtures/programs.ts';
import { makeRepo, git as plainGit } from '../fixtures/repos/git.ts';
import { isRunning, pidIn } from '../fixtures/runs.ts';
import { scratch, write } from '../fixtures/scratch.ts';

describe.runIf(isLinux)('git that is started from a shell', () => {
  beforeEach(async () => {
    const git = new Git(makeRepo());
    for (let n = 0; n < 17; n++) await git.line(['rev-parse', 'HEAD']);
  });

  test('gets its arguments, folder, variables and input as they are, and leaves none of them to the next', async () => {
    installProgram(
      'git',
      'for last; do :; done; printf "%s|" "$(cat /proc/$PPID/comm)" "$last" "$PWD" "$(printenv ODD || echo unset)"; od -An -v -tx1 | tr -d " \\n"',
    );
    const odd = `a'b"c $(x) \`y\` \\ \n%s é`;
    const [cwd, input] = [
      `${write(scratch(), { [`${odd}/f`]: '' })}/${odd}`,
      Buffer.from(Array.from({ length: 512 }, (_, n) => (n % 2 ? 55 : n / 2))),
    ];
    const git = new Git(cwd);
    expect(await git.text(['status', odd], { env: { ODD: odd }, input })).toBe(
      `sh|${odd}|${cwd}|${odd}|${input.toString('hex')}`,
    );
    expect(await git.text(['status'], { cwd: '/' })).toBe('sh|status|/|unset|');
  });

  test('gives each of many callers its own output whole, and its own error', async () => {
    const blobs = [0, 1, 26, 27, 28, 65_536 - 10, 3e6].map((size) => randomBytes(size));
    const repo = makeRepo({ files: { ...blobs } });
    const git = new Git(repo);
    const read = async (name) => {
      const chunks = [];
      for await (const chunk of git.stream(['cat-file', 'blob', `HEAD:${name}`])) chunks.push(chunk);
      return Buffer.concat(chunks);
    };
    for (const _ of [1, 2]) {
      const failure = expect(read('none')).rejects.toThrow("git cat-file failed: path 'none' does not exist");
      expect(await Promise.all(blobs.map(async (blob, n) => blob.equals(await read(n))))).toEqual(
        blobs.map(() => true),
      );
      await failure;
      for await (const _ of git.stream(['cat-file', 'blob', 'HEAD:6'])) break;
    }
    expect(await git.line(['rev-parse', 'HEAD'])).toBe(plainGit(repo, 'rev-parse', 'HEAD'));
  });

  test('is known to have been killed, with or without its shell, and can be stopped', async () => {
    const [dir, stop] = [scratch(), new AbortController()];
    installProgram('git', 'for last; do :; done; echo part; eval "$last"');
    const git = new Git(dir);
    for (const how of ['kill -9 $$', 'kill -9 $PPID'])
      await expect(git.text(['status', how])).rejects.toThrow(GitKilled);
    const slow = git.text(['status', 'echo $$ >pid; exec sleep 600'], { signal: stop.signal });
    const pid = await pidIn(dir, 'pid');
    stop.abort(new Error('enough'));
    await expect(slow).rejects.toThrow('enough');
    await until(() => !isRunning(pid));
    expect(await git.text(['status', 'true'])).toBe('part\n');
  });
});
