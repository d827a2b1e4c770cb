import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    globalSetup: ['test/fixtures/build-cli.ts'],
    setupFiles: ['test/fixtures/isolate.ts', 'test/fixtures/built-worker.ts'],
    testTimeout: 120_000,
    hookTimeout: 120_000,
    // Many tests wait on other processes, and importing the source anew for each file would take a minute in all.
    maxWorkers: availableParallelism() + 1,
    isolate: false,
  },
});
