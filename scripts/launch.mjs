// Does the set-up that `npm start`, `npm test` and the scripts need in a fresh clone, then runs one of them.
import { spawn, spawnSync } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { fileURLToPath } from 'node:url';

const root = fileURLToPath(new URL('..', import.meta.url));
const at = (...parts) => path.join(root, ...parts);
const changed = (file) => fs.statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const packagesIn = (file) => (fs.existsSync(file) ? JSON.parse(fs.readFileSync(file, 'utf8')).packages : {});

function npm(args, env = {}) {
  const { status } = spawnSync('npm', args, { cwd: root, stdio: ['ignore', 2, 2], env: { ...process.env, ...env } });
  if (status !== 0) process.exit(status ?? 1);
}

/** See src/session/sqlite.ts. */
const sqlite = Number(process.versions.napi) >= 10 ? 'better-sqlite3-13' : 'better-sqlite3';

function install() {
  const installed = packagesIn(at('node_modules', '.package-lock.json'));
  const wanted = Object.entries(packagesIn(at('package-lock.json'))).filter(
    ([name, { optional }]) => name && (!optional || name === `node_modules/${sqlite}`),
  );
  if (!wanted.every(([name, { version }]) => installed[name]?.version === version)) {
    process.stderr.write('Installing dependencies.\n');
    npm(['ci', '--include=dev', '--include=optional', '--ignore-scripts', '--no-audit', '--no-fund']);
  }
  if (
    sqlite !== 'better-sqlite3' ||
    spawnSync(process.execPath, ['-e', `require('${sqlite}')(':memory:')`], { cwd: root }).status === 0
  )
    return;
  process.stderr.write('Setting up SQLite for this Node.\n');
  // Where it has to be compiled, optimising it would take minutes.
  npm(['run', '--silent', 'install', '--prefix', at('node_modules', sqlite)], {
    CFLAGS: '-O0',
    CXXFLAGS: '-O0',
    JOBS: 'max',
  });
}

async function buildIfStale() {
  const sources = fs.readdirSync(at('src'), { recursive: true }).map((file) => at('src', file));
  const built = changed(at('dist', 'lib', 'index.js'));
  if ([...sources, at('package.json')].every((file) => changed(file) <= built)) return;
  await (await import('./build.mjs')).buildAll({ types: false });
}

async function compile(script) {
  const dir = at('node_modules', '.cache', 'scripts', script);
  await (await import('./build.mjs')).buildModule(at('scripts', `${script}.ts`), dir);
  return path.join(dir, `${script}.js`);
}

/** `npm test` runs only the quick suite, unless it is given files or a mode. */
async function vitest(what, args) {
  const { filter, options } = (await import('vitest/node')).parseCLI(['vitest', 'run', ...args]);
  const mode = what === 'test' && filter.length === 0 && !options.mode ? ['--mode=quick'] : [];
  return [at('node_modules', 'vitest', 'vitest.mjs'), 'run', ...mode];
}

const [what, ...args] = process.argv.slice(2);
install();
const isTest = what === 'test' || what === 'test-all';
if (!isTest) await buildIfStale();
const bin = at('dist', 'hermes.js');
const program = isTest ? await vitest(what, args) : [what === 'cli' ? bin : await compile(what)];
// npm runs scripts in the package's folder, but paths and repositories are meant from where the user stands.
const cwd = isTest ? root : (process.env.INIT_CWD ?? process.cwd());
const child = spawn(process.execPath, [...program, ...args], {
  cwd,
  stdio: 'inherit',
  // A script runs the CLI that HERMES_BIN names, so it can also be aimed at an installed one.
  env: what === 'cli' ? process.env : { HERMES_BIN: bin, ...process.env },
});
process.on('SIGINT', () => {});
process.on('SIGTERM', () => child.kill());
child.on('exit', (code, signal) => process.exit(code ?? 128 + os.constants.signals[signal]));
