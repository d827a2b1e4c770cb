// Builds the CLI, the library and its types into dist/. Plain JavaScript, since it runs before anything is built.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'rolldown';

const root = fileURLToPath(new URL('..', import.meta.url));
const common = { cwd: root, platform: 'node', transform: { target: 'node20' } };
/** The code that starts this thread looks for its file in its own folder. */
const WALK_WORKER = 'src/inspect/walk-worker.ts';

/**
 * The CLI carries its dependencies, in chunks that load on demand: unbundled, they take half a second to import.
 * The chunks are CommonJS, because Node's loader for ES modules would add a quarter to the start.
 */
export async function buildCli(dir) {
  const { output } = await build({
    ...common,
    input: { hermes: 'src/cli/main.ts', 'cli/walk-worker': WALK_WORKER },
    // No chunk may import the bin, since loading that runs a command.
    preserveEntrySignatures: 'strict',
    external: [
      'bufferutil',
      'utf-8-validate',
      'msgpackr-extract',
      'pg',
      'zlib-sync',
      'playwright-core',
      '@valkey/valkey-glide',
    ],
    output: {
      dir,
      format: 'cjs',
      strict: true,
      chunkFileNames: 'cli/[name]-[hash].js',
      dynamicImportInCjs: false,
      // Stack traces show the names of functions, and some libraries name their errors after their classes.
      keepNames: true,
      minify: true,
      comments: false,
    },
  });
  fs.writeFileSync(path.join(dir, 'package.json'), '{"type":"commonjs"}\n');
  fs.chmodSync(path.join(dir, 'hermes.js'), 0o755);
  return [...output, ...(await buildDashboard(path.join(dir, 'ui')))].flatMap((chunk) => chunk.moduleIds ?? []);
}

/** What `hermes ui` serves. */
async function buildDashboard(dir) {
  const source = path.join(root, 'src', 'browser');
  const { output } = await build({
    cwd: root,
    platform: 'browser',
    input: { app: 'src/browser/main.tsx' },
    tsconfig: 'src/browser/tsconfig.json',
    output: { dir, minify: true, comments: false },
  });
  for (const name of ['index.html', 'icon.svg']) fs.copyFileSync(path.join(source, name), path.join(dir, name));
  const sheets = fs.readdirSync(path.join(source, 'styles')).sort();
  const styles = sheets.map((name) => fs.readFileSync(path.join(source, 'styles', name), 'utf8'));
  fs.writeFileSync(path.join(dir, 'app.css'), styles.join('\n'));
  return output;
}

/** Builds an ES module that imports its packages from node_modules: the library, or one of the scripts. */
export async function buildModule(entry, dir) {
  await build({
    ...common,
    input: [entry, WALK_WORKER],
    external: (id) => !id.startsWith('.') && !path.isAbsolute(id),
    // Some imports are dynamic only for the sake of the CLI's start.
    checks: { ineffectiveDynamicImport: false },
    output: { dir },
  });
  fs.writeFileSync(path.join(dir, 'package.json'), '{"type":"module"}\n');
}

function licencesOf(files) {
  const folders = files.flatMap((file) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0] ?? []);
  return [...new Set(folders)].sort().map((dir) => {
    const { name, version, license } = JSON.parse(fs.readFileSync(path.join(dir, 'package.json'), 'utf8'));
    const file = fs.readdirSync(dir).find((one) => /^licen[cs]e/i.test(one));
    return `${name} ${version} (${license})\n\n${file ? fs.readFileSync(path.join(dir, file), 'utf8') : ''}`;
  });
}

export async function buildAll({ types }) {
  const dist = path.join(root, 'dist');
  fs.rmSync(dist, { recursive: true, force: true });
  const bundled = await buildCli(dist);
  fs.writeFileSync(path.join(dist, 'third-party-licences.txt'), licencesOf(bundled).join('\n\n----\n\n'));
  await buildModule('src/index.ts', path.join(dist, 'lib'));
  if (!types) return;
  const tsc = path.join(root, 'node_modules', 'typescript', 'bin', 'tsc');
  execFileSync(process.execPath, [tsc, '-p', 'tsconfig.types.json'], { cwd: root, stdio: ['ignore', 2, 2] });
}

if (process.argv[1] && fs.realpathSync(process.argv[1]) === fileURLToPath(import.meta.url))
  await buildAll({ types: true });
