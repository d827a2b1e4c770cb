/**
 * Shows that the tests have teeth: npm run test:mutants [-- WORD…]
 *
 * In a copy of the project, disables each safety check of test/mutants.yaml in turn and runs the test that guards it.
 * That test must pass on the untouched source and fail on the mutant. Words select checks by file or text.
 */
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { execaSync } from 'execa';
import { parse } from 'yaml';

interface Mutant {
  file: string;
  from: string;
  to: string;
  test: string;
  /** Part of the test's name. */
  name: string;
}

const root = path.dirname(path.dirname(process.env.HERMES_BIN ?? ''));
const copy = fs.mkdtempSync(path.join(os.tmpdir(), 'hermes-mutants-'));
process.on('exit', () => fs.rmSync(copy, { recursive: true, force: true }));
for (const part of ['src', 'test', 'scripts', 'package.json', 'tsconfig.json', 'vitest.config.ts']) {
  fs.cpSync(path.join(root, part), path.join(copy, part), { recursive: true });
}
fs.symlinkSync(path.join(root, 'node_modules'), path.join(copy, 'node_modules'));

/** The outcome of each test that ran, by its file and full name. */
function runTests(mutants: readonly Mutant[], ...flags: string[]): (mutant: Mutant) => string[] {
  const report = path.join(copy, 'report.json');
  fs.rmSync(report, { force: true });
  const pattern = mutants.map(({ name }) => name.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')).join('|');
  const args = [
    'run',
    ...new Set(mutants.map(({ test }) => test)),
    `--testNamePattern=${pattern}`,
    '--reporter=json',
    `--outputFile=${report}`,
  ];
  execaSync(process.execPath, [path.join(root, 'node_modules/vitest/vitest.mjs'), ...args, ...flags], {
    cwd: copy,
    reject: false,
  });
  const files: { name: string; assertionResults: { fullName: string; status: string }[] }[] = fs.existsSync(report)
    ? JSON.parse(fs.readFileSync(report, 'utf8')).testResults
    : [];
  return ({ test, name }) =>
    files
      .filter((file) => file.name.endsWith(test))
      .flatMap(({ assertionResults }) => assertionResults.filter(({ fullName }) => fullName.includes(name)))
      .map(({ status }) => status);
}

function outcomeOf(mutant: Mutant, baseline: readonly string[]): string {
  const file = path.join(copy, mutant.file);
  const source = fs.readFileSync(file, 'utf8');
  const parts = source.split(mutant.from);
  if (parts.length !== 2) return `STALE: its text is in the file ${parts.length - 1} times`;
  if (baseline.includes('failed') || baseline.length === 0) return 'BROKEN: its test fails anyway, or does not exist';
  if (!baseline.includes('passed')) return 'skipped';
  fs.writeFileSync(file, parts.join(mutant.to));
  const statuses = runTests([mutant], '--bail=1')(mutant);
  fs.writeFileSync(file, source);
  if (statuses.length === 0) return 'BROKEN: the mutant does not build';
  return statuses.includes('failed') ? 'caught' : 'SURVIVED';
}

const words = process.argv.slice(2);
const all: Mutant[] = parse(fs.readFileSync(path.join(root, 'test', 'mutants.yaml'), 'utf8'));
const chosen = all.filter(
  ({ from, file }) => words.length === 0 || words.some((word) => `${file} ${from}`.includes(word)),
);
if (chosen.length === 0) throw new Error(`No check matches ${words.join(', ')}.`);
const baseline = runTests(chosen);
const outcomes = chosen.map((mutant) => {
  const outcome = outcomeOf(mutant, baseline(mutant));
  console.log(`${outcome}: ${mutant.file}: ${mutant.from.trim().split('\n')[0]}`);
  return outcome;
});
const total = (outcome: string): number => outcomes.filter((one) => one === outcome).length;
console.log(
  `${total('caught')} of ${chosen.length} disabled checks were caught by a test; ${total('skipped')} skipped`,
);
process.exitCode = total('caught') + total('skipped') === chosen.length ? 0 : 1;
