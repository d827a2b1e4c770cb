#!/usr/bin/env node
import manifest from '../../package.json' with { type: 'json' };

const args = process.argv.slice(2);
// Answered before anything else is loaded.
if (args.length === 1 && (args[0] === '--version' || args[0] === '-V')) process.stdout.write(`${manifest.version}\n`);
else void run();

async function run(): Promise<void> {
  process.exitCode = await (await import('./program.js')).runProgram(args, manifest.version);
}
