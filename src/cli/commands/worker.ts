import { parseToolsets } from '../../agent/toolsets.js';
import { count } from '../../base/text.js';
import { complain, print, printJson, say } from '../../print/output.js';
import { runWorker, type WorkerOptions } from '../../remote/worker.js';
import type { CommonFlags } from '../flags.js';
import { INTERRUPTED, watchInterrupts } from '../interrupt.js';

type WorkerFlags = CommonFlags & Pick<WorkerOptions, 'queue' | 'allowCommands'> & { toolsets?: string };

/** The first signal drains it, the second gives its lanes back, and the third leaves at once. */
export async function work(flags: WorkerFlags): Promise<void> {
  const [drain, abandon] = [new AbortController(), new AbortController()];
  watchInterrupts().divert(() => {
    if (abandon.signal.aborted) process.exit(INTERRUPTED);
    (drain.signal.aborted ? abandon : drain).abort();
  });
  await runWorker({
    ...flags,
    ...{
      say,
      drain: drain.signal,
      abandon: abandon.signal,
      toolsets: flags.toolsets === undefined ? undefined : parseToolsets(flags.toolsets),
    },
    onNotice: ({ level, message }) => (level === 'warning' ? complain(level, message) : undefined),
    onReady(facts) {
      const { name, url, queue, remote, jobs } = facts;
      if (flags.json) printJson(facts);
      else
        print(
          `Worker ${name} serves ${remote} from the queue ${queue} at ${url}: ${count(jobs, 'lane')} at once, ${flags.allowCommands ? 'with' : 'without'} commands.`,
        );
    },
  });
  // BullMQ's own connections go on trying a server that is down.
  setTimeout(() => process.exit(), 3000).unref();
}
