/**
 * Scores the merge proof on real history: npm run bench:merge -- MIRROR [--last N] [--no-cherry] [--verbose]
 *
 * MIRROR is any clone that has `refs/pull/N/head`, as `git clone --mirror` of a GitHub repository does. It is only read.
 * A pull request landed if a trunk commit's subject ends in `(#N)`. Any other branch that the CLI calls merged must
 * pass a brute-force check that uses plain git alone. Exits 1 below 99%, or if one does not.
 */
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { parseArgs } from 'node:util';
import { execaSync } from 'execa';

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { last: { type: 'string' }, 'no-cherry': { type: 'boolean' }, verbose: { type: 'boolean' } },
});
const [mirror] = positionals;
const last = Number(values.last ?? Number.MAX_SAFE_INTEGER);
if (!mirror || !(last > 0)) {
  console.error('Usage: npm run bench:merge -- MIRROR [--last N] [--no-cherry] [--verbose]');
  process.exit(2);
}

const scratch = fs.mkdtempSync(path.join(os.tmpdir(), 'hermes-bench-'));
process.on('exit', () => fs.rmSync(scratch, { recursive: true, force: true }));
const repo = path.join(scratch, 'repo');
const env = { HOME: scratch, HERMES_HOME: scratch, GIT_CONFIG_NOSYSTEM: '1' };

function git(cwd: string, args: string[], input?: string): string[] {
  return execaSync('git', args, { cwd, env, input, maxBuffer: 1 << 30 })
    .stdout.split('\n')
    .filter(Boolean);
}

function attempt(args: string[]): string | undefined {
  const { exitCode, stdout } = execaSync('git', args, { cwd: repo, env, reject: false });
  return exitCode === 0 ? stdout : undefined;
}

function timed<T>(work: () => T): [result: T, seconds: string] {
  const started = performance.now();
  return [work(), ((performance.now() - started) / 1000).toFixed(1)];
}

/** Whether trunk has the branch, or any trunk commit after their merge base is what merging it there or before gives. */
function bruteForce(branch: string): boolean {
  if (attempt(['merge-base', '--is-ancestor', branch, 'main']) !== undefined) return true;
  const base = attempt(['merge-base', branch, 'main']);
  if (!base || attempt(['diff', '--quiet', base, branch]) !== undefined) return false;
  return git(repo, ['log', '--reverse', '--ancestry-path', '--format=%H %T', `${base}..main`]).some((line) => {
    const [commit = '', tree] = line.split(' ');
    return [commit, `${commit}^`].some((into) => attempt(['merge-tree', '--write-tree', into, branch]) === tree);
  });
}

const pulls = git(mirror, ['for-each-ref', '--format=%(refname) %(objectname)', 'refs/pull/*/head'])
  .map((line) => ({ number: Number(line.split('/')[2]), head: line.split(' ')[1] }))
  .sort((a, b) => b.number - a.number)
  .slice(0, last);
const [trunk] = git(mirror, ['rev-parse', 'HEAD']);
const [objects = ''] = git(mirror, ['rev-parse', '--path-format=absolute', '--git-path', 'objects']);
git(scratch, ['init', '--quiet', '--bare', '--initial-branch=main', repo]);
fs.writeFileSync(path.join(repo, 'objects', 'info', 'alternates'), `${objects}\n`);
const creations = pulls.map(({ number, head }) => `create refs/heads/pr-${number} ${head}\n`);
git(repo, ['update-ref', '--stdin'], `create refs/heads/main ${trunk}\n${creations.join('')}`);

const named = new Set(
  git(repo, ['log', '--format=%s', 'main']).map((subject) => `pr-${/\(#(\d+)\)$/.exec(subject)?.[1]}`),
);
const names = pulls.map(({ number }) => `pr-${number}`);
const landed = names.filter((name) => named.has(name));
if (landed.length === 0) throw new Error(`No pull request in ${mirror} has a trunk commit that ends in its (#N).`);

const [listing, seconds] = timed(() =>
  execaSync(process.execPath, [process.env.HERMES_BIN ?? '', 'worktree', 'list', '--json'], { cwd: repo, env }),
);
const { branches } = JSON.parse(listing.stdout) as { branches: { name: string; verdict: string; reason: string }[] };
const reasons = new Map(branches.map(({ name, reason }) => [name, reason]));
const merged = new Set(branches.filter(({ verdict }) => verdict === 'delete').map(({ name }) => name));
const missed = landed.filter((name) => !merged.has(name));
const others = [...merged].filter((name) => !named.has(name));
const wrong = others.filter((name) => !bruteForce(name));

const share = (found: number): string => `${found} (${((100 * found) / landed.length).toFixed(1)}%)`;
console.log(`${names.length} pull requests, of which ${landed.length} landed; trunk at ${trunk?.slice(0, 7)}`);
console.log(`hermes worktree list finds ${share(landed.length - missed.length)}, in ${seconds} s`);
if (!values['no-cherry']) {
  const equivalent = (name: string): boolean => attempt(['cherry', 'main', name])?.includes('+') === false;
  const [found, cherrySeconds] = timed(() => names.filter(equivalent));
  console.log(
    `a git cherry loop finds ${share(found.filter((name) => named.has(name)).length)}, in ${cherrySeconds} s`,
  );
}
console.log(`other branches called merged: ${others.length}, of which the brute-force check refutes ${wrong.length}`);
for (const name of wrong) console.log(`  wrong: ${name}, ${reasons.get(name)}`);
for (const name of values.verbose ? missed : []) {
  console.log(
    `  missed: ${name}, ${reasons.get(name)}; brute force ${bruteForce(name) ? 'finds it' : 'does not find it either'}`,
  );
}
process.exitCode = wrong.length > 0 || missed.length > landed.length / 100 ? 1 : 0;
