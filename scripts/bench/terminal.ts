/** How soon the interactive terminal answers, through a real pseudo-terminal. */
import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { shellWord } from '../../src/base/text.js';
import { openSession } from '../../src/conversation/open-session.js';
import { type Figure, type FigureRow, inLab, startGateway } from './gateway.js';
import { type Lab, median } from './lab.js';
import { synthetic } from './repos.js';

const ROUNDS = 21;
const IMMEDIATE_MS = 50;

/** A shell on a pseudo-terminal. */
class Pty {
  readonly #child: ChildProcessWithoutNullStreams;
  #output = '';

  constructor(cwd: string) {
    const env = { ...process.env, TERM: 'xterm-256color', SHELL: '/bin/sh', PS1: 'ready> ' };
    this.#child = spawn('script', ['-qc', 'stty cols 120 rows 40; exec sh', '/dev/null'], { cwd, env });
    this.#child.stdout.setEncoding('utf8').on('data', (text) => {
      this.#output += text;
    });
  }

  /** Milliseconds from typing the keys until the text has been drawn. */
  async time(keys: string, wanted: string): Promise<number> {
    const [start, signal] = [performance.now(), AbortSignal.timeout(30_000)];
    this.#output = '';
    this.#child.stdin.write(keys);
    while (!this.#output.includes(wanted)) await once(this.#child.stdout, 'data', { signal });
    return performance.now() - start;
  }

  close(): void {
    this.#child.kill();
  }
}

async function seedSession(repo: string, messages: number): Promise<string> {
  const { context, session, folder } = await openSession({ repo }, { source: 'interactive' });
  context.store.atomically(() => {
    for (let n = 0; n < messages; n++)
      context.store.appendMessage(session.id, {
        role: n % 2 ? 'assistant' : 'user',
        content: `Message ${n}. ${'Some words. '.repeat(40)}`,
      });
  });
  await folder?.end();
  context.store.close();
  return session.id;
}

async function measure(lab: Lab): Promise<Figure[]> {
  const { repo } = synthetic(lab, 'repo', { files: 100 });
  await startGateway();
  const long = await seedSession(repo, 5000);
  const [node, pty] = [shellWord(process.execPath), new Pty(repo)];
  const hermes = `${node} ${shellWord(process.env.HERMES_BIN ?? '')}`;
  const times: Record<'node' | 'fresh' | 'resumed' | 'key' | 'paste', number[]> = {
    node: [],
    fresh: [],
    resumed: [],
    key: [],
    paste: [],
  };
  const leave = (): Promise<unknown> => pty.time('\x04', 'ready> ').then(() => sleep(100));
  try {
    await pty.time('', 'ready> ');
    for (let round = 0; round < ROUNDS; round++) {
      times.node.push(await pty.time(`${node} -e 0\r`, 'ready> '));
      times.fresh.push(await pty.time(`${hermes}\r`, 'ctrl+t monitor'));
      await leave();
      times.resumed.push(await pty.time(`${hermes} --resume ${long}\r`, 'ctrl+t monitor'));
      let typed = '';
      for (const key of 'abcdefghij') {
        typed += key;
        times.key.push(await pty.time(key, typed === 'a' ? ' a' : typed));
        await sleep(30);
      }
      times.paste.push(await pty.time(`\x1b[200~${`${'x'.repeat(63)}\r`.repeat(16_384)}\x1b[201~z`, 'chars]z'));
      pty.time('\x03', '').catch(() => {});
      await leave();
    }
  } finally {
    pty.close();
  }
  const ms = (value: number): string => `${value.toFixed(value < 10 ? 1 : 0)} ms`;
  const start = (work: string, samples: number[]): Figure => {
    const ratio = median(samples) / median(times.node);
    return {
      work,
      measured: `${ms(median(samples))}, ${ratio.toFixed(1)}× \`node -e 0\` (${ms(median(times.node))})`,
      target: '≤ 5×',
      met: ratio <= 5,
    };
  };
  const delay = (work: string, samples: number[], most: number): Figure => {
    return {
      work,
      measured: `${ms(median(samples))}; at worst ${ms(Math.max(...samples))}`,
      target: `≤ ${most} ms`,
      met: median(samples) <= most,
    };
  };
  return [
    start('`hermes` until its prompt, with the gateway up', times.fresh),
    start('The same, resuming 5,000 messages', times.resumed),
    delay('A key until it is drawn, in that session', times.key, IMMEDIATE_MS),
    delay('A paste of 1 MB and a key, until both are drawn', times.paste, 2 * IMMEDIATE_MS),
  ];
}

export const TERMINAL_ROWS: FigureRow[] = [{ id: 'terminal', measure: (lab) => inLab(lab, () => measure(lab)) }];
