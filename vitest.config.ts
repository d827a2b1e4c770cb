import { readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';
import { parse } from 'yaml';

const slow: string[] = parse(readFileSync(new URL('test/slow.yaml', import.meta.url), 'utf8'));

// `--mode=quick` and `--mode=slow` each run a part of the tests. With neither, all of them run.
export default defineConfig(({ mode }) => ({
  test: {
    include: mode === 'slow' ? slow : ['test/**/*.test.ts'],
    exclude: mode === 'quick' ? slow : [],
    globalSetup: ['test/fixtures/build-cli.ts'],
    setupFiles: ['test/fixtures/isolate.ts', 'test/fixtures/built-worker.ts'],
    testTimeout: 120_000,
    hookTimeout: 120_000,
    // Many tests wait on other processes, and importing the source anew for each file would take a minute in all.
    maxWorkers: availableParallelism() + 1,
    isolate: false,
  },
}));
