/** The program of a thread that `Walkers` starts. It answers each folder's path with its walk, or with why that failed. */
import { parentPort } from 'node:worker_threads';
import { messageOf } from '../base/errors.js';
import { walk } from './walk.js';

parentPort?.on('message', (root: string) => {
  try {
    const steps = walk(root);
    let step = steps.next();
    while (!step.done) step = steps.next();
    parentPort?.postMessage(step.value, [step.value.numbers.buffer]);
  } catch (error) {
    parentPort?.postMessage(messageOf(error));
  }
});
