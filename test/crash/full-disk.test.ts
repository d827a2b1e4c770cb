import { renameSync, rmSync } from 'node:fs';
import { execa } from 'execa';
import { describe, expect, test } from 'vitest';
import { bin } from '../fixtures/cli.ts';
import { canMount, unshare } from '../fixtures/faults/abilities.ts';
import { expectHonest, scenarios } from '../fixtures/faults/scenarios.ts';
import { checkpoint, count, exhaustive, TIMEOUT } from '../fixtures/faults/steps.ts';

/** Runs a command with the repository on a tmpfs that has so many pages free, then copies out what it left. */
const ON_SMALL_DISK = `
  repo=$1 pages=$2; shift 2
  mount -t tmpfs -o size=16m none "$repo" && cp -Rp "$repo.saved/." "$repo" && cd "$repo" || exit 99
  head -c $((pages * $(getconf PAGESIZE))) /dev/zero >.git/spare
  cat /dev/zero >.git/filler 2>/dev/null
  rm .git/spare
  "$@"; code=$?
  rm .git/filler; cp -Rp "$repo" "$repo.after"; exit $code`;

describe.skipIf(!canMount())('a disk that is really full', { timeout: TIMEOUT }, () => {
  test.for(exhaustive ? Object.keys(scenarios) : ['create', 'remove a dirty tree'])('%s', async (name) => {
    const scenario = await scenarios[name]();
    const { repo, args } = scenario;
    const reset = checkpoint(repo);
    const codes = [];
    for (let pages = 0; codes.at(-1) !== 0; pages = exhaustive ? pages + 1 : pages * 3 + 4) {
      const command = ['sh', '-c', ON_SMALL_DISK, 'sh', repo, String(pages), process.execPath, bin, ...args];
      const result = await execa('unshare', unshare('--mount', ...command), { reject: false, stdin: 'ignore' });
      rmSync(repo, { recursive: true });
      renameSync(`${repo}.after`, repo);
      expectHonest(result, scenario, /space|write/i);
      await scenario.verify();
      codes.push(result.exitCode);
      reset();
    }
    expect(codes[0]).toBe(1);
    count(codes.length);
  });
});
