import { once } from 'node:events';
import fs from 'node:fs';
import os from 'node:os';
import { setImmediate as breathe } from 'node:timers/promises';
import type { Worker } from 'node:worker_threads';
import pLimit from 'p-limit';
import { FIELDS, type Walk, walk } from './walk.js';

export async function walkHere(root: string): Promise<Walk> {
  for (const steps = walk(fs, root); ; await breathe()) {
    const step = steps.next();
    if (step.done) return step.value;
  }
}

const THREADS = Math.min(4, os.availableParallelism());
/** Starting a thread takes about as long as walking this many files. */
const WORTH_THREADS = 3000;

const PROGRAM = `
const { parentPort } = require('node:worker_threads');
const walk = ${walk};
parentPort.on('message', (root) => {
  try {
    for (const steps = walk(require('node:fs'), root); ; ) {
      const { done, value } = steps.next();
      if (done) return parentPort.postMessage(value, [value.numbers.buffer]);
    }
  } catch (error) {
    parentPort.postMessage(String(error.message));
  }
});`;

/** Walks many folders: in this thread, and on all cores once they have proved large. Call `close` when done. */
export class Walkers {
  readonly #limit = pLimit(THREADS);
  readonly #idle: Worker[] = [];
  #walked = 0;

  walk(root: string): Promise<Walk> {
    return this.#limit(async () => {
      const result = await (THREADS > 1 && this.#walked > WORTH_THREADS ? this.#inThread(root) : walkHere(root));
      this.#walked += result.numbers.length / FIELDS;
      return result;
    });
  }

  async #inThread(root: string): Promise<Walk> {
    const { Worker } = await import('node:worker_threads');
    const resourceLimits = { maxYoungGenerationSizeMb: 6 };
    const worker = this.#idle.pop() ?? new Worker(PROGRAM, { eval: true, execArgv: [], env: {}, resourceLimits });
    worker.postMessage(root);
    const [answer]: (Walk | string)[] = await once(worker, 'message');
    this.#idle.push(worker);
    if (typeof answer !== 'object') throw new Error(answer);
    return answer;
  }

  close(): void {
    for (const worker of this.#idle.splice(0)) void worker.terminate();
  }
}
