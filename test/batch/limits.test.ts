import { existsSync, readdirSync, rmSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { listLanes, stopLane } from '../../src/index.ts';
import { ownedName } from '../../src/process/mutex.ts';
import { bin, hermes, until } from '../fixtures/cli.ts';
import { isLinux } from '../fixtures/faults/abilities.ts';
import { gate } from '../fixtures/gateway.ts';
import { editLine, runShellLanes, statusesOf } from '../fixtures/lanes.ts';
import { commit, git, makeRepo } from '../fixtures/repos/git.ts';
import { obeying, useModel } from '../fixtures/runs.ts';
import { read, scratch, write, writeConfig } from '../fixtures/scratch.ts';

const configure = (limits) => writeConfig(`terminal: {sandbox: off}\nlimits: {${limits}}`);
/** Fails if another is running. */
const alone = (dir) => `mkdir ${dir}/busy && sleep 0.2 && rmdir ${dir}/busy`;
const activityOf = async (repo, lane) =>
  (await listLanes({ repo })).lanes.find(({ name }) => name === lane)?.activity ?? '';

test('agents work together, while checks and installs each take turns, across processes and repositories', async () => {
  configure('checks: 1, installs: 1');
  const [begun, checks, installs] = [scratch(), scratch(), scratch()];
  const command = `mktemp -p ${begun} >done; until [ $(ls ${begun} | wc -l) = 6 ]; do sleep 0.05; done`;
  const input = JSON.stringify({ check: alone(checks), lanes: ['a', 'b', 'c'].map((name) => ({ name, command })) });
  const runs = [1, 2].map(() => {
    const repo = makeRepo({ files: { '.hermes/worktrees.yaml': `setup: ['${alone(installs)}']` } });
    return hermes(repo, ['run', '-', '--accept-hooks'], { input });
  });
  for (const { stdout } of await Promise.all(runs)) expect(stdout).toContain('Lanes: 3 passed');
  expect(readdirSync(join(process.env.HERMES_HOME, 'run/slots/checks'))).toEqual([]);
});

test('a lane that waits for its check says so, spends none of its time, and can be stopped; a dead holder frees its place', async () => {
  configure('checks: 1');
  const [repo, held] = [makeRepo(), gate()];
  const holder = hermes(makeRepo(), ['run', '-'], {
    input: JSON.stringify([{ command: 'touch a', check: held.command }]),
  });
  await held.reached();
  const lanes = {
    patient: { command: 'touch b', check: 'true', timeout: '3s' },
    stopped: { command: 'touch c', check: 'true' },
  };
  const run = runShellLanes(repo, lanes);
  for (const name of Object.keys(lanes))
    await until(async () => (await activityOf(repo, name)).includes('limits.checks is 1'));
  await stopLane('stopped', { repo });
  await new Promise((resolve) => setTimeout(resolve, 3000));
  holder.kill('SIGKILL');
  expect(statusesOf(await run)).toEqual({ patient: 'passed', stopped: 'cancelled' });
});

test('a holder that has fallen silent, as a suspended one does, is passed over', async () => {
  configure('checks: 1');
  const ticket = `run/slots/checks/1-${await ownedName()}`;
  utimesSync(join(write(process.env.HERMES_HOME, { [ticket]: '' }), ticket), 1, 1);
  expect((await runShellLanes(makeRepo(), { a: { command: 'touch a', check: 'true' } })).ok).toBe(true);
});

test('a holder whose ticket has a later time, as when ours was slow to be written, is waited for', async () => {
  configure('checks: 1');
  const [repo, ticket] = [makeRepo(), `run/slots/checks/${Date.now() + 600_000}-${await ownedName()}`];
  write(process.env.HERMES_HOME, { [ticket]: '' });
  const run = runShellLanes(repo, { a: { command: 'touch a', check: 'true' } });
  const waiting = until(async () => (await activityOf(repo, 'a')).includes('limits.checks is 1'));
  expect(await Promise.race([run.then(() => 'ran'), waiting.then(() => 'waited')])).toBe('waited');
  rmSync(join(process.env.HERMES_HOME, ticket));
  expect((await run).ok).toBe(true);
});

test('a check that runs lanes of its own does not wait for itself', async () => {
  configure('checks: 1');
  const inner = `echo '[{command: touch x, check: "true"}]' | ${process.execPath} ${bin} run - --repo ${makeRepo()}`;
  expect(statusesOf(await runShellLanes(makeRepo(), { outer: { command: 'touch a', check: inner } }))).toEqual({
    outer: 'passed',
  });
});

test.each(isLinux ? ['disk', 'memory'] : ['disk'])(
  'while %s is short, lanes start one at a time, and say why',
  async (what) => {
    configure(`free_${what}_mb: 999999999`);
    const [repo, first, notices] = [makeRepo(), gate(), []];
    const run = runShellLanes(
      repo,
      { a: first.command, b: 'touch b' },
      { onNotice: ({ message }) => notices.push(message) },
    );
    await first.reached();
    await until(async () => new RegExp(`^held back: only .* of ${what} is free`).test(await activityOf(repo, 'b')));
    expect(existsSync(join(repo, '.worktrees/b'))).toBe(false);
    first.open();
    expect(statusesOf(await run)).toEqual({ a: 'unchanged', b: 'passed' });
    expect(notices.filter((one) => one.includes('held back'))).toEqual([
      expect.stringContaining(`limits.free_${what}_mb`),
    ]);
  },
);

test('a run ends with what landed and what needs a person, also when it is resumed', async () => {
  const repo = makeRepo();
  const lanes = [editLine(1, 'one'), editLine(1, 'two'), 'false'].map((command, at) => ({ name: `l${at}`, command }));
  const file = join(write(scratch(), { 'lanes.json': JSON.stringify(lanes) }), 'lanes.json');
  const { stdout, stderr } = await hermes(repo, ['run', file, '--land', '--base', 'main', '-j', '1']);
  expect(stdout).toMatch(/\nLanded: 1 of 3, in \w+\.$/);
  expect(stderr).toMatch(/2 lanes need you.*\n {2}hermes diff l1 {2}# .*src\/app.txt.*\n {2}hermes logs l2 {2}# /);
  expect(JSON.parse((await hermes(repo, ['run', '--resume', '--land', '--json'])).stdout)).toMatchObject({
    landed: ['l0'],
    needs_person: [{ name: 'l1', next: 'hermes diff l1' }, { name: 'l2' }],
  });
});

test.each([
  ['true', ''],
  ['echo half >>src/app.txt', 'UU src/app.txt'],
  ['touch notes', 'UU src/app.txt\n?? notes'],
])('a fix that fails in a run is taken back only if the agent has left nothing: %s', async (fix, status) => {
  await useFixingModel(fix);
  const repo = makeRepo();
  const lanes = { a: { prompt: editLine(1, 'one') }, b: { prompt: editLine(1, 'two') } };
  const { needs_person } = await runShellLanes(repo, lanes, {
    land: true,
    fix: true,
    base: 'main',
    jobs: 1,
    yolo: true,
  });
  expect(needs_person).toMatchObject([{ name: 'b', next: 'hermes sync b --fix' }]);
  expect(git(join(repo, '.worktrees/b'), 'status', '--short')).toBe(status);
});

test.each([
  ['true', ''],
  ['echo half >>src/app.txt', 'UU src/app.txt'],
  ['rm README.md', ' D README.md\nUU src/app.txt'],
  ['git update-index --chmod=+x README.md', 'MM README.md\nUU src/app.txt'],
])('the same holds for a fix that was killed after `%s`, and resumed', async (work, status) => {
  const [repo, wait] = [makeRepo(), gate()];
  await useFixingModel(`[ -e ${wait.pidFile} ] || { ${work}; ${wait.command}; }`);
  const input = ['a', 'b'].map((name) => JSON.stringify({ name, prompt: editLine(1, name) })).join('\n');
  const flags = ['--land', '--fix'];
  const run = hermes(repo, ['run', '-', '--base', 'main', '-j', '1', '--yolo', ...flags], { input });
  await wait.reached();
  run.kill('SIGKILL');
  await run;
  const { stderr } = await hermes(repo, ['run', '--resume', ...flags]);
  expect(stderr).toContain('conflicts are unresolved');
  expect(git(join(repo, '.worktrees/b'), 'status', '--short')).toBe(status);
});

/** Its agents run their prompt, or else `fix`. */
function useFixingModel(fix) {
  return useModel(({ messages }) => {
    const last = messages.at(-1);
    return obeying({ messages: [/no longer fits|not finished/.test(last.content) ? { ...last, content: fix } : last] });
  });
}

test('nor is it taken back over an ignored file', async () => {
  await useFixingModel('echo precious >local.cfg');
  const repo = makeRepo({ files: { 'local.cfg': 'old\n' } });
  const lanes = {
    a: { prompt: `${editLine(1, 'one')}; rm local.cfg; echo local.cfg >.gitignore` },
    b: { prompt: editLine(1, 'two') },
  };
  await runShellLanes(repo, lanes, { land: true, fix: true, base: 'main', jobs: 1, yolo: true });
  expect(read(repo, '.worktrees/b/local.cfg')).toBe('precious\n');
});

test('lanes land while another is being fixed, and one that is outrun meanwhile is fixed again at the end', async () => {
  configure('');
  const [repo, fixing, late] = [makeRepo(), gate(), gate()];
  await useFixingModel(`${fixing.command}; sed -i '/^[<=>]\\{7\\}/d' src/app.txt`);
  const after = (name) => `until git cat-file -e main:${name}; do sleep 0.1; done 2>/dev/null`;
  const lanes = {
    a: `${editLine(1, 'one')}; touch a`,
    b: { prompt: `${after('a')}; ${editLine(1, 'two')}` },
    c: `${late.command}; git merge -q main; ${editLine(1, 'three')}; touch c`,
  };
  const run = runShellLanes(repo, lanes, { land: true, fix: true, base: 'main', yolo: true });
  await fixing.reached();
  late.open();
  await until(() => existsSync(join(repo, 'c')));
  fixing.open();
  expect(await run).toMatchObject({
    ok: true,
    landings: [{ fixed: false }, { status: 'landed', fixed: true }, { fixed: false }],
  });
  expect(read(repo, 'src/app.txt')).toMatch(/^two\n(one\n)?three\n/);
});

test('after a stop, the advice is to resume with the flags that land', async () => {
  configure('');
  const [repo, held] = [makeRepo(), gate()];
  const run = hermes(repo, ['run', '-', '--land', '--fix'], { input: JSON.stringify([{ command: held.command }]) });
  await held.reached();
  run.kill('SIGINT');
  for (const { all } of [
    await run.then(({ stderr }) => ({ all: stderr })),
    await hermes(repo, ['status'], { all: true }),
  ])
    expect(all).toContain('hermes run --resume --land --fix');
});

test('a command that conflicts with trunk has no agent to be handed to, and tokens count without a price', async () => {
  await useModel(obeying);
  const [repo, lanes] = [makeRepo(), [{ name: 'sh', command: 'echo 1 >b' }, { prompt: 'touch a' }]];
  const file = join(write(scratch(), { 'lanes.json': JSON.stringify(lanes) }), 'lanes.json');
  expect((await hermes(repo, ['run', file])).stdout).toMatch(/Lanes: 2 passed\. Used \S+ tokens, at no known price\./);
  commit(repo, { b: '2' });
  expect((await hermes(repo, ['status'])).stdout).toContain('need you:\n  hermes diff sh\n');
});
