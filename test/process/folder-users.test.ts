import { chmodSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, expect, test, vi } from 'vitest';
import { readLsof } from '../../src/process/folder-users.ts';
import { occupant } from '../fixtures/cli.ts';
import { hasLsof } from '../fixtures/faults/abilities.ts';
import { scratch, write } from '../fixtures/scratch.ts';

afterEach(() => vi.unstubAllEnvs());

test.skipIf(!hasLsof).for(['C', 'C.UTF-8'])('lsof finds folders of any name in the locale %s', async (locale) => {
  const parent = scratch();
  const names = [
    'plain',
    'two words',
    'café 木',
    'line\nbreak',
    'tab\there',
    'back\\slash',
    'not\\x41',
    'bell\x07',
    'up^G',
  ];
  const pids = [];
  for (const name of names) {
    mkdirSync(join(parent, name));
    pids.push((await occupant(join(parent, name))).pid);
  }
  vi.stubEnv('LC_ALL', locale);
  const found = new Map();
  await readLsof((file, user) => found.set(file, user().pid));
  expect(names.map((name) => found.get(join(parent, name)))).toEqual(pids);
});

test.for([
  ['is missing', undefined],
  ['lists nothing', 'exit 0'],
  ['lists only others', "printf 'p1\\0cinit\\0\\nfcwd\\0n/\\0\\n'"],
])('an lsof that %s is an error, not an idle machine', async ([, script]) => {
  const dir = scratch();
  if (script) chmodSync(join(write(dir, { lsof: `#!/bin/sh\n${script}\n` }), 'lsof'), 0o755);
  vi.stubEnv('PATH', dir);
  await expect(readLsof(() => {})).rejects.toThrow('lsof did not list the running processes');
});
