import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { resolveHome } from '../../src/config/home.ts';
import { addJob, listJobs, listRuns, pauseJob, removeJob, runJobNow, tickOnce } from '../../src/cron/manage.ts';
import { nextTime, parseSchedule } from '../../src/cron/schedule.ts';
import { pruneTrees, unlockTree } from '../../src/index.ts';
import { withSessionStore } from '../../src/session/store.ts';
import { hermes, hermesJson, until } from '../fixtures/cli.ts';
import { crash, gate, startGateway, useShellModel } from '../fixtures/gateway.ts';
import { makeRepo } from '../fixtures/repos/git.ts';
import { dueAtOnce } from '../fixtures/repos/state.ts';
import { expectNoTrees } from '../fixtures/runs.ts';
import { read } from '../fixtures/scratch.ts';

const makeDue = () =>
  withSessionStore(resolveHome(), (store) => store.run('UPDATE jobs SET next_at = 1 WHERE next_at'));
const tick = async () => (await tickOnce({ only: 'jobs' })).runs;

describe('schedules', () => {
  const now = Date.parse('2030-03-30T12:00:00Z');
  test.for([
    ['0 9 * * *', 'Europe/Paris', '2030-03-31T07:00'],
    [' 0  9 * * MON ', 'Asia/Tokyo', '2030-04-01T00:00'],
    ['@hourly', 'UTC', '2030-03-30T13:00'],
    ['Every 1h30m', 'UTC', '2030-03-30T13:30'],
    ['in 2 days', 'UTC', '2030-04-01T12:00'],
    ['2030-07-01 09:00', 'America/New_York', '2030-07-01T13:00'],
    ['at 2030-07-01T09:00:00+02:00', 'America/New_York', '2030-07-01T07:00'],
  ])('%j in %s first comes at %s', ([text, zone, first]) => {
    expect(new Date(nextTime(parseSchedule(text, zone, now), zone, now, now)).toISOString().slice(0, 16)).toBe(first);
  });

  test.for([
    ['30m', /could mean/],
    ['every 0s', /no length/],
    ['every month', /no length/],
    ['61 * * * *', /cannot be read/],
    ['', /cannot be read/],
    ['0 0 30 2 *', /never comes/],
    ['2030-02-30 09:00', /no real date/],
    ['2020-01-01', /in the past/],
  ])('%j is refused', ([text, why]) => expect(() => parseSchedule(text, 'UTC', now)).toThrow(why));
});

test('a job runs once for all the times that it missed, each run in a fresh tree, and its results outlive it', async () => {
  await useShellModel();
  const repo = makeRepo();
  await addJob({ repo, name: 'look', schedule: 'every 1h', prompt: 'echo $HERMES_TREE' });
  await addJob({ repo, name: 'once', schedule: 'in 1h', prompt: 'true' });
  await expect(addJob({ repo, name: 'once', schedule: 'in 1h', prompt: 'true' })).rejects.toThrow('already a job');
  expect(await tick()).toEqual([]);
  await makeDue();
  expect((await Promise.all([tick(), tick()])).flat().map(({ job, status }) => [job, status])).toEqual([
    ['look', 'done'],
    ['once', 'done'],
  ]);
  await pauseJob('look', true, {});
  await makeDue();
  expect(await tick()).toEqual([]);
  await pauseJob('look', false, {});
  expect([await tick(), (await listJobs({})).map(({ next_run_at }) => next_run_at !== null)]).toEqual([
    [],
    [true, false],
  ]);
  await runJobNow('look', {});
  await removeJob('look', {});
  const runs = await listRuns('look', {});
  expect(new Set(runs.map(({ answer }) => /hermes-\w{8}/.exec(answer)[0])).size).toBe(2);
  expectNoTrees(repo);
});

test('a job holds its named tree, gets it back if it is deleted, and lets go when it is removed', async () => {
  dueAtOnce();
  await useShellModel();
  const repo = makeRepo();
  const tree = join(repo, '.worktrees/nightly');
  await hermesJson(repo, [
    'cron',
    'add',
    '0 3 * * *',
    'echo run >>runs.txt',
    '--name',
    'job',
    '--tree',
    'nightly',
    '--tz',
    'UTC',
  ]);
  expect((await pruneTrees({ repo })).sweep).toMatchObject([{ reason: 'held: the job job' }]);
  for (const _ of [1, 2]) await runJobNow('job', {});
  expect(read(tree, 'runs.txt')).toBe('run\nrun\n');
  rmSync(tree, { recursive: true });
  expect(await runJobNow('job', {})).toMatchObject({ status: 'done', path: tree });
  expect((await pruneTrees({ repo })).sweep).toMatchObject([{ reason: 'held: the job job' }]);
  await removeJob('job', {});
  expect((await pruneTrees({ repo })).sweep).toMatchObject([{ action: 'archive-remove' }]);
});

test('unlock --force drops a hold whose job went with its database', async () => {
  dueAtOnce();
  await useShellModel();
  const repo = makeRepo();
  await addJob({ repo, schedule: 'every 1h', prompt: 'true', tree: 'nightly' });
  rmSync(join(process.env.HERMES_HOME, 'state.db'));
  await unlockTree('nightly', { repo });
  expect((await pruneTrees({ repo })).sweep).toMatchObject([{ action: 'skip-live-lock' }]);
  await unlockTree('nightly', { repo, force: true });
  expect((await pruneTrees({ repo })).sweep).toMatchObject([{ action: 'remove' }]);
});

test('the gateway runs a new job on time, never twice at once, and a run that it died in is unknown', async () => {
  await useShellModel();
  const [repo, pid, wait] = [makeRepo(), await startGateway(), gate()];
  await hermesJson(repo, ['cron', 'add', 'every 1s', wait.command, '--name', 'slow']);
  await wait.reached();
  const { next_run_at } = (await listJobs({}))[0];
  await until(async () => (await listJobs({}))[0].next_run_at > next_run_at);
  expect((await hermes(repo, ['cron', 'run', 'slow'])).stderr).toContain('running already');
  expect(await listRuns('slow', {})).toMatchObject([{ status: 'running' }]);
  await crash(pid);
  wait.open();
  await runJobNow('slow', {});
  expect((await listRuns('slow', {})).map(({ status }) => status)).toEqual(['done', 'unknown']);
});

test('a job that cannot run fails alone, and one with a secret or a bad zone is not added', async () => {
  await useShellModel();
  const [gone, repo] = [makeRepo(), makeRepo()];
  for (const one of [gone, repo]) await addJob({ repo: one, schedule: 'every 1h', prompt: 'true' });
  rmSync(gone, { recursive: true });
  await makeDue();
  expect((await tick()).map(({ status }) => status).sort()).toEqual(['done', 'failed']);
  process.env.OPENAI_API_KEY = 'sk-0123456789abcdef';
  const job = { repo, schedule: 'every 1h', prompt: 'true', tree: 'mine' };
  await expect(addJob({ ...job, prompt: 'Use sk-0123456789abcdef' })).rejects.toThrow('no secret');
  await expect(addJob({ ...job, timezone: 'Mars/Olympus' })).rejects.toThrow('not a time zone');
  expect([(await listJobs({})).length, existsSync(join(repo, '.worktrees/mine'))]).toEqual([2, false]);
});
