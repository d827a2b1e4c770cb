import { existsSync, mkdirSync, readdirSync, statSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { execa } from 'execa';
import { expect, onTestFinished, test } from 'vitest';
import { keepFresh, withFairMutex, withMutex } from '../../src/process/mutex.ts';
import { until } from '../fixtures/cli.ts';
import { read, scratch, write } from '../fixtures/scratch.ts';

const CONTENDER = `
  import fs from 'node:fs';
  import { setTimeout as sleep } from 'node:timers/promises';
  import { withMutex } from '../../src/process/mutex.ts';
  const [lock, counter, rounds, end] = process.argv.slice(2);
  for (let round = 1; round <= rounds; round++) {
    await withMutex(lock, async () => {
      const seen = Number(fs.readFileSync(counter, 'utf8'));
      await sleep(2);
      fs.writeFileSync(counter, String(seen + 1));
      if (round < rounds) return;
      if (end === 'die') process.kill(process.pid, 'SIGKILL');
      if (end === 'hold') await sleep(600_000);
    });
  }`;

async function arena() {
  const dir = write(scratch(), { counter: '0' });
  const [outfile, lock, counter] = ['contender.mjs', 'locks/one', 'counter'].map((name) => join(dir, name));
  const stdin = { contents: CONTENDER, resolveDir: import.meta.dirname };
  await build({ stdin, outfile, bundle: true, format: 'esm', platform: 'node', logLevel: 'silent' });
  const contend = (rounds, end) => {
    const child = execa(process.execPath, [outfile, lock, counter, String(rounds), end], { reject: false });
    onTestFinished(() => child.kill('SIGKILL'));
    return child;
  };
  return { lock, counter, contend };
}

test('contending processes lose no update, though half of them die holding it', async () => {
  const { lock, counter, contend } = await arena();
  const ends = await Promise.all(Array.from({ length: 8 }, (_, at) => contend(5 + at, at % 2 ? 'die' : 'leave')));
  expect(ends.map(({ signal, exitCode }) => signal ?? exitCode)).toEqual(Array(4).fill([0, 'SIGKILL']).flat());
  expect(await withMutex(lock, async () => read(counter), 0)).toBe('68');
  expect(readdirSync(join(lock, '..'))).toEqual([]);
});

test('a live holder keeps it however long it is silent, and loses it by dying', async () => {
  const { lock, counter, contend } = await arena();
  const holder = contend(1, 'hold');
  await until(() => read(counter) === '1');
  utimesSync(join(lock, readdirSync(lock)[0]), 1, 1);
  await expect(withMutex(lock, async () => {}, 50)).rejects.toThrow(`(pid=${holder.pid} `);
  holder.kill('SIGKILL');
  await holder;
  expect(await withMutex(lock, async () => 'taken', 0)).toBe('taken');
});

test('a holder on another host keeps it until its heartbeat stops', async () => {
  const name = '0123456789ab,pid=1,start=1,host=elsewhere.invalid';
  const lock = write(join(scratch(), 'lock'), { [name]: '' });
  await expect(withMutex(lock, async () => {}, 0)).rejects.toMatchObject({ code: 'busy' });
  utimesSync(join(lock, name), 1, 1);
  expect(await withMutex(lock, async () => 'taken', 0)).toBe('taken');
});

test('work that throws gives it up', async () => {
  const lock = join(scratch(), 'lock');
  await expect(withMutex(lock, () => Promise.reject(new Error('no luck')))).rejects.toThrow('no luck');
  expect(existsSync(lock)).toBe(false);
});

test('a heartbeat keeps a file fresh', async () => {
  const dir = join(scratch(), 'operation');
  mkdirSync(dir);
  utimesSync(dir, 1, 1);
  const started = Date.now();
  onTestFinished(keepFresh(dir, 5));
  await until(() => statSync(dir).mtimeMs > 1000);
  expect(statSync(dir).mtimeMs).toBeGreaterThan(started - 2000);
});

test('a process that takes a fair lock again and again lets a waiter in', async () => {
  const lock = join(scratch(), 'lock');
  const turns = [];
  let waiter = null;
  for (const turn of [1, 2]) {
    await withFairMutex(lock, async () => {
      turns.push(turn);
      waiter ??= withFairMutex(lock, async () => turns.push('waiter'));
      await until(() => turn === 2 || existsSync(`${lock}-next`));
    });
  }
  await waiter;
  expect(turns).toEqual([1, 'waiter', 2]);
});
