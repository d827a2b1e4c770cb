import { once } from 'node:events';
import os from 'node:os';
import { setImmediate as breathe } from 'node:timers/promises';
import type { Worker } from 'node:worker_threads';
import pLimit from 'p-limit';
import { FIELDS, type Walk, walk } from './walk.js';
import { WALK_WORKER_URL } from './walk-worker-url.js';

export async function walkHere(root: string): Promise<Walk> {
  for (const steps = walk(root); ; await breathe()) {
    const step = steps.next();
    if (step.done) return step.value;
  }
}

const THREADS = Math.min(4, os.availableParallelism());
/** Starting a thread takes about as long as walking this many files. */
const WORTH_THREADS = 3000;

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
    const worker = this.#idle.pop() ?? new Worker(WALK_WORKER_URL, { execArgv: [], env: {}, resourceLimits });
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
