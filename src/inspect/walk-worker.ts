/** The program of a thread that `Readers` starts. It walks a folder or hashes files, or answers with why that failed. */
import { parentPort } from 'node:worker_threads';
import { messageOf } from '../base/errors.js';
import { type FilesToHash, hashFiles } from './raw-entries.js';
import { walk } from './walk.js';

function withoutPause<T>(steps: Generator<undefined, T>): T {
  for (;;) {
    const step = steps.next();
    if (step.done) return step.value;
  }
}

parentPort?.on('message', (request: string | FilesToHash) => {
  try {
    if (typeof request !== 'string') return parentPort?.postMessage(withoutPause(hashFiles(request)));
    const walked = withoutPause(walk(request));
    parentPort?.postMessage(walked, [walked.numbers.buffer]);
  } catch (error) {
    parentPort?.postMessage(messageOf(error));
  }
});
