import { once } from 'node:events';
import os from 'node:os';
import { setImmediate as breathe } from 'node:timers/promises';
import type { Worker } from 'node:worker_threads';
import pLimit from 'p-limit';
import { type FilesToHash, hashFiles } from './raw-entries.js';
import { FIELDS, type Walk, walk } from './walk.js';
import { WALK_WORKER_URL } from './walk-worker-url.js';

export interface Reader {
  walk(root: string): Promise<Walk>;
  hash(files: FilesToHash): Promise<string[]>;
}

async function stepByStep<T>(steps: Generator<undefined, T>): Promise<T> {
  for (; ; await breathe()) {
    const step = steps.next();
    if (step.done) return step.value;
  }
}

export const IN_THIS_THREAD: Reader = {
  walk: (root) => stepByStep(walk(root)),
  hash: (files) => stepByStep(hashFiles(files)),
};

const THREADS = Math.min(4, os.availableParallelism());
/** Starting a thread takes about as long as walking this many files. */
const WORTH_THREADS = 3000;

/** Reads many trees: in this thread, and on all cores once they have proved large. Call `close` when done. */
export class Readers implements Reader {
  readonly #limit = pLimit(THREADS);
  readonly #idle: Worker[] = [];
  #walked = 0;

  walk(root: string): Promise<Walk> {
    return this.#limit(async () => {
      const result = await (this.#usesThreads() ? this.#inThread<Walk>(root) : IN_THIS_THREAD.walk(root));
      this.#walked += result.numbers.length / FIELDS;
      return result;
    });
  }

  hash(files: FilesToHash): Promise<string[]> {
    return this.#limit(() => (this.#usesThreads() ? this.#inThread<string[]>(files) : IN_THIS_THREAD.hash(files)));
  }

  #usesThreads(): boolean {
    return THREADS > 1 && this.#walked > WORTH_THREADS;
  }

  async #inThread<T extends object>(request: string | FilesToHash): Promise<T> {
    const { Worker } = await import('node:worker_threads');
    const resourceLimits = { maxYoungGenerationSizeMb: 6 };
    const worker = this.#idle.pop() ?? new Worker(WALK_WORKER_URL, { execArgv: [], env: {}, resourceLimits });
    worker.postMessage(request);
    const [answer]: (T | string)[] = await once(worker, 'message');
    this.#idle.push(worker);
    if (typeof answer !== 'object') throw new Error(answer);
    return answer;
  }

  close(): void {
    for (const worker of this.#idle.splice(0)) void worker.terminate();
  }
}
