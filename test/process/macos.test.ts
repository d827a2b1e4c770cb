// The code for macOS, run here against stand-ins that follow its manuals.
import { execFileSync, spawnSync } from 'node:child_process';
import { mkdirSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { beforeEach, describe, expect, test } from 'vitest';
import { lastingNodePath } from '../../src/gateway/node-path.ts';
import { bundled } from '../agent/harness.js';
import { sleepers, uniqueSeconds } from '../fixtures/agent-calls.ts';
import { installProgram } from '../fixtures/programs.ts';
import { scratch, write } from '../fixtures/scratch.ts';

const onMac = (source) => `
  import os from 'node:os';
  import { liveness, ownIdentity } from './src/process/identity.ts';
  import { markRun } from './src/process/leftovers.ts';
  import { runUnattended } from './src/process/shell.ts';
  Object.defineProperty(process, 'platform', { value: 'darwin' });
  os.hostname = () => process.env.NETWORK_NAME ?? 'home.local';
  ${source}`;

const run = (source, env = {}) =>
  JSON.parse(execFileSync(process.execPath, [bundled(onMac(source))], { env: { ...process.env, ...env } }));

describe.runIf(process.platform === 'linux')('as macOS', () => {
  beforeEach(() => {
    const ps = spawnSync('sh', ['-c', 'command -v ps'], { encoding: 'utf8' }).stdout.trim();
    // It shows no environment, as macOS does for its own programs.
    installProgram('ps', `shift; exec ${ps} axww "$@"`);
    installProgram('ioreg', `echo '    "IOPlatformUUID" = "564D1C2A-0B7E-4F11-9C55-3D2E8A6B7C01"'`);
  });

  test('a lock is still its living owner’s on another network and in another zone', () => {
    const judge = bundled(onMac('console.log(JSON.stringify(await liveness(JSON.parse(process.argv[2]))));'));
    const states = run(
      `const { execFileSync } = await import('node:child_process');
       const self = await ownIdentity();
       const env = { ...process.env, TZ: 'Asia/Tokyo', NETWORK_NAME: 'cafe.lan' };
       const ask = (one) => JSON.parse(execFileSync(process.execPath, [${JSON.stringify(judge)}, JSON.stringify(one)], { env }));
       console.log(JSON.stringify([self, { ...self, start: '1' }, { ...self, host: 'mac-other' }].map(ask)));`,
      { TZ: 'America/Denver' },
    );
    expect(states).toEqual(['alive', 'dead', 'elsewhere']);
  });

  test('a background job is found and stopped, though its environment is hidden', () => {
    const seconds = uniqueSeconds();
    const stopped = run(
      `const marker = markRun();
       const options = { cwd: '/', env: { PATH: process.env.PATH, HERMES_RUN: marker.token }, timeoutMs: 9000, onOutput() {} };
       await runUnattended(['sh', '-c', 'sleep ${seconds} > /dev/null 2>&1 &'], options);
       console.log(await marker.stopLeftovers());`,
    );
    expect([stopped, sleepers(seconds)]).toEqual([1, '0']);
  });
});

test('a service names Node by a link that an upgrade keeps', () => {
  const dir = scratch();
  const link = (name, target) => {
    mkdirSync(dirname(join(dir, name)), { recursive: true });
    symlinkSync(join(dir, target), join(dir, name));
  };
  write(dir, { 'Cellar/node@22/22.1.0/bin/node': '', 'nvm/v22.1.0/bin/node': '', 'other/node': '' });
  link('opt/node@22', 'Cellar/node@22/22.1.0');
  link('fnm_multishells/1/node', 'nvm/v22.1.0/bin/node');
  link('bin/node', 'nvm/v22.1.0/bin/node');
  const lasting = (actual, ...folders) =>
    lastingNodePath(join(dir, actual), folders.map((one) => join(dir, one)).join(':')).slice(dir.length + 1);
  expect(lasting('Cellar/node@22/22.1.0/bin/node', 'other')).toBe('opt/node@22/bin/node');
  expect(lasting('nvm/v22.1.0/bin/node', 'fnm_multishells/1', 'other', 'bin')).toBe('bin/node');
  expect(lasting('nvm/v22.1.0/bin/node', 'other')).toBe('nvm/v22.1.0/bin/node');
});
