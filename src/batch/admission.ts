/** Starts lanes a few at a time, and holds them back while memory or disk is short. */
import fs from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { exists } from '../base/files.js';
import { MB, size } from '../base/text.js';
import type { LaneRecorder } from '../lane/recorder.js';
import { takePlace } from '../process/slots.js';
import type { Workspace } from '../worktree/workspace.js';

const POLL_MS = 250;

function shortageOf({ repo, settings: { limits } }: Workspace): { key: string; why: string } | undefined {
  const { bavail, bsize } = fs.statfsSync(exists(repo.treesDir) ? repo.treesDir : repo.root);
  const free = [
    ['free_disk_mb', 'disk', bavail * bsize, limits.freeDiskMb],
    // macOS counts its file cache as used.
    [
      'free_memory_mb',
      'memory',
      process.platform === 'linux' ? process.availableMemory() : Number.NaN,
      limits.freeMemoryMb,
    ],
  ] as const;
  const [key, what, bytes = 0, least] = free.find(([, , has, wanted]) => has < wanted * MB) ?? [];
  return key && { key, why: `only ${size(bytes)} of ${what} is free, and limits.${key} is ${least}` };
}

/** Of this process, whatever runs they belong to. */
let working = 0;
const [starting, told] = [pLimit(1), new WeakMap<Workspace, Set<string>>()];

export interface Admitted {
  /** Its tree is set up, so what that takes can now be seen. */
  isReady(): void;
  hasEnded(): void;
}

/** With no lane at work, one starts whatever is short, since nothing else might ever make room. */
export async function admit(workspace: Workspace, recorder: LaneRecorder, signal: AbortSignal): Promise<Admitted> {
  starting.concurrency = 2 * workspace.settings.limits.installs;
  const isReady = await takePlace(starting, {
    signal,
    onWait: () => recorder.doing('waits for the lanes before it to start'),
  });
  try {
    for (let short = shortageOf(workspace); short && working > 0; short = shortageOf(workspace)) {
      const keys = told.get(workspace) ?? new Set();
      if (!keys.has(short.key)) workspace.tell('warning', `New lanes are held back, since ${short.why}.`);
      told.set(workspace, keys.add(short.key));
      if (!recorder.record.activity?.startsWith('held back'))
        recorder.add({ type: 'doing', text: `held back: ${short.why}` });
      await sleep(POLL_MS, undefined, { signal });
    }
  } catch (error) {
    isReady();
    throw error;
  }
  working += 1;
  return {
    isReady,
    hasEnded() {
      working -= 1;
      isReady();
    },
  };
}
