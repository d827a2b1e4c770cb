/** What the gateway and the session store cost under load, and whether the queue survives being killed. */
import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import manifest from '../../package.json' with { type: 'json' };
import { resolveHome } from '../../src/config/home.js';
import { type OpenSession, openSession } from '../../src/conversation/open-session.js';
import { runningGateway } from '../../src/gateway/address.js';
import { connectToGateway, GatewayLost } from '../../src/gateway/client.js';
import { ensureGateway, stopGateway } from '../../src/gateway/control.js';
import { RemoteSession } from '../../src/gateway/remote-session.js';
import { searchMessages } from '../../src/session/search.js';
import { withSessionStore } from '../../src/session/store.js';
import { expectCount, type Lab, median } from './lab.js';
import { serveModel } from './model.js';
import { numbered, synthetic } from './repos.js';

export interface Figure {
  work: string;
  measured: string;
  target: string;
  met: boolean;
}

export interface FigureRow {
  id: string;
  measure(lab: Lab): Promise<Figure[]>;
}

/** Gives this process the lab's environment and a model that runs each prompt as a shell command. */
export async function inLab<T>(lab: Lab, work: () => Promise<T>, replyMs = 0): Promise<T> {
  const model = await serveModel(async ({ messages, tools }) => {
    if (replyMs > 0) await sleep(replyMs);
    const { role, content = '' } = messages.at(-1) ?? {};
    return role === 'user' && tools ? { command: content } : { text: 'Done.' };
  });
  lab.resetHome(model.config);
  const before = process.env;
  process.env = { ...lab.env, HERMES_BIN: before.HERMES_BIN };
  try {
    return await work();
  } finally {
    await stopGateway(resolveHome());
    process.env = before;
    model.close();
  }
}

export async function startGateway(): Promise<number> {
  const program = { version: manifest.version, cli: process.env.HERMES_BIN ?? '' };
  (await ensureGateway(resolveHome(), program)).client.close();
  return (await runningGateway(resolveHome()))?.pid ?? Number.NaN;
}

async function attach(open: OpenSession, created?: { setupMarker?: string }): Promise<RemoteSession> {
  const client = await connectToGateway(open.home, manifest.version);
  if (!client) throw new GatewayLost();
  return RemoteSession.attach(client, open, {}, created);
}

async function newSession(repo: string): Promise<{ open: OpenSession; remote: RemoteSession }> {
  const open = await openSession({ repo, worktree: true, yolo: true }, { source: 'interactive' });
  const remote = await (open.folder?.handOver((setupMarker) => attach(open, { setupMarker })) ?? attach(open));
  return { open, remote };
}

const statusOf = (pid: number, key: string): number =>
  Number(new RegExp(`^${key}:\\s*(\\d+)`, 'm').exec(fs.readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]);

function cpuMs(pid: number): number {
  const [user, system] = fs.readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1]?.split(' ').slice(11) ?? [];
  return (Number(user) + Number(system)) * 10;
}

async function whileIdle(work: string, pid: number): Promise<Figure> {
  await sleep(45_000);
  const [wakes, cpu] = [statusOf(pid, 'voluntary_ctxt_switches'), cpuMs(pid)];
  await sleep(60_000);
  const [mb, woken] = [statusOf(pid, 'VmRSS') / 1024, statusOf(pid, 'voluntary_ctxt_switches') - wakes];
  const measured = `${Math.round(mb)} MB; ${woken} wake-ups and ${cpuMs(pid) - cpu} ms of CPU in a minute`;
  return { work, measured, target: '< 100 MB, no busy polling', met: mb < 100 && woken < 60 };
}

async function manySessions(lab: Lab): Promise<Figure[]> {
  const { repo } = synthetic(lab, 'repo', { files: 100 });
  const pid = await startGateway();
  const fresh = await whileIdle('An idle gateway', pid);
  const sessions = await Promise.all(numbered('session', 50).map(() => newSession(repo)));
  for (const key of numbered('turn', 10)) {
    const outcomes = await Promise.all(sessions.map(({ remote }) => remote.ask('sleep 2; seq 3000', key)));
    expectCount('answers', outcomes.filter(({ status, steps }) => status === 'done' && steps === 2).length, 50);
  }
  const results = await Promise.all(sessions.map(({ remote }) => remote.detach()));
  for (const { open } of sessions) open.context.store.close();
  expectCount('removed trees', results.filter((result) => result?.cleanup?.removed).length, 50);
  const peak = statusOf(pid, 'VmHWM') / 1024;
  const work = '50 sessions at once, each with a tree, a viewer and 10 turns of 14 KB';
  const busy = { work, measured: `${Math.round(peak)} MB at the peak`, target: '< 400 MB', met: peak < 400 };
  return [fresh, busy, await whileIdle('Idle again, after those', pid)];
}

async function searching(lab: Lab): Promise<Figure[]> {
  let seed = 1;
  // About as skewed as real text: `w1` is in nearly every message, and most words are in few.
  const word = (): string => {
    seed = (seed * 48_271) % 2_147_483_647;
    return `w${Math.floor(50_000 ** (seed / 2_147_483_647))}`;
  };
  return withSessionStore(resolveHome(), async (store) => {
    for (const _ of numbered('session', 1000)) {
      store.atomically(() => {
        const id = store.createSession({ cwd: lab.dir, model: 'scripted', provider: 'custom' });
        for (const _ of numbered('message', 100)) {
          store.appendMessage(id, { role: 'user', content: Array.from({ length: 100 }, word).join(' ') });
        }
      });
    }
    const timed = (query: string, hits: number): number => {
      const started = performance.now();
      expectCount(`matches for ${query}`, Math.min(hits, searchMessages(store, query, 20).length), hits);
      return performance.now() - started;
    };
    const queries: [work: string, query: string, hits: number][] = [
      ['a rare word', 'w40000', 1],
      ['the commonest word', 'w1', 20],
      ['the three commonest', 'w1 w2 w3', 20],
      ['a phrase of the two commonest', '"w1 w2"', 20],
      ['a beginning that 1,111 words have', 'w12*', 20],
      ['punctuation that none holds', '=>', 0],
    ];
    return queries.map(([what, query, hits]) => {
      const ms = median(numbered('run', 9).map(() => timed(query, hits)));
      const work = `Search of 100,000 messages of 100 words: ${what}`;
      return { work, measured: `${ms.toFixed(ms < 10 ? 1 : 0)} ms`, target: '≤ 100 ms', met: ms <= 100 };
    });
  });
}

async function killing(lab: Lab): Promise<Figure[]> {
  const { repo } = synthetic(lab, 'repo', { files: 10 });
  await startGateway();
  let killsLeft = 100;

  /** Keeps three prompts queued, each of which appends its number to a file. Returns how many it sent. */
  async function keepBusy(open: OpenSession, file: string): Promise<number> {
    for (let accepted = 0; ; await sleep(20)) {
      let remote: RemoteSession | undefined;
      try {
        for (remote = await attach(open); killsLeft > 0 || remote.state.turns.length > 0; ) {
          const { turns } = remote.state;
          if (remote.client.isClosed) throw new GatewayLost();
          if (turns[0]?.status === 'unknown') await remote.client.request('discard', {});
          else if (turns.length >= 3 || killsLeft === 0) await remote.changed();
          else {
            await remote.client.request('submit', { prompt: `echo ${accepted} >>${file}`, key: `${accepted}` });
            accepted += 1;
          }
        }
        return accepted;
      } catch (error) {
        if (!(error instanceof GatewayLost)) throw error;
      } finally {
        remote?.client.close();
      }
    }
  }

  const sessions = await Promise.all(numbered('session', 4).map(() => newSession(repo)));
  const finished = Promise.all(
    sessions.map(async ({ open }, at) => {
      const file = path.join(lab.dir, `ran-${at}`);
      const accepted = await keepBusy(open, file);
      const ran = fs.readFileSync(file, 'utf8').trim().split('\n').map(Number);
      const text = 'SELECT key, status FROM turns WHERE thread = ? ORDER BY id';
      const turns = open.context.store.all<{ key: string; status: string }>(text, open.session.thread);
      open.context.store.close();
      const settled = turns.filter(({ key, status }) => status === 'discarded' || ran.includes(Number(key)));
      const unknown = turns.filter(({ status }) => status === 'discarded').length;
      const repeated = ran.filter((number, place) => number <= (ran[place - 1] ?? -1)).length;
      return { accepted, unknown, lost: accepted - settled.length, repeated };
    }),
  );
  for (; killsLeft > 0; killsLeft--) {
    const pid = await startGateway();
    await Promise.race([sleep(Math.random() * 1500), finished]);
    process.kill(pid, 'SIGKILL');
    while (await runningGateway(resolveHome())) await sleep(5);
  }
  await startGateway();
  const results = await finished;
  const [accepted, unknown, lost, repeated] = (['accepted', 'unknown', 'lost', 'repeated'] as const).map((key) =>
    results.reduce((sum, result) => sum + result[key], 0),
  );
  const measured = `Of ${accepted} prompts, ${lost} lost, ${repeated} repeated or out of order, ${unknown} marked unknown`;
  const work = '100 SIGKILLs of a gateway with 4 busy sessions';
  return [{ work, measured, target: 'None lost or repeated', met: lost === 0 && repeated === 0 }];
}

export const GATEWAY_ROWS: FigureRow[] = [
  { id: 'gateway', measure: (lab) => inLab(lab, () => manySessions(lab)) },
  { id: 'search', measure: (lab) => inLab(lab, () => searching(lab)) },
  { id: 'kills', measure: (lab) => inLab(lab, () => killing(lab)) },
];
