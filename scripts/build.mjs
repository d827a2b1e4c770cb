// Builds the CLI, the library and its types into dist/. Plain JavaScript, since it runs before anything is built.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { build, transform } from 'esbuild';

const root = fileURLToPath(new URL('..', import.meta.url));
const common = {
  absWorkingDir: root,
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node20',
};

/**
 * The CLI carries its dependencies, in chunks that load on demand: unbundled, they take half a second to import.
 * esbuild splits only ES modules, but Node's loader for those adds a third to its start, so each becomes CommonJS.
 */
export async function buildCli(outdir) {
  const minify = { minifySyntax: true, minifyWhitespace: true };
  const { metafile, outputFiles } = await build({
    ...common,
    ...minify,
    entryPoints: { hermes: 'src/cli/main.ts' },
    outdir,
    chunkNames: 'cli/[name]-[hash]',
    external: ['better-sqlite3'],
    metafile: true,
    write: false,
  });
  fs.mkdirSync(path.join(outdir, 'cli'), { recursive: true });
  fs.writeFileSync(path.join(outdir, 'package.json'), '{"type":"commonjs"}\n');
  const asCommonJs = { ...minify, format: 'cjs', target: common.target, supported: { 'dynamic-import': false } };
  for (const { path: file, text } of outputFiles) {
    const { code } = await transform(text, { ...asCommonJs, define: { 'import.meta.url': '__url' } });
    const url = code.includes('__url') ? 'const __url=require("node:url").pathToFileURL(__filename).href;' : '';
    const isBin = file === path.join(outdir, 'hermes.js');
    fs.writeFileSync(file, `${isBin ? '#!/usr/bin/env node\n' : ''}"use strict";${url}${code}`, { mode: isBin ? 0o755 : 0o644 });
  }
  return metafile;
}

function licencesOf({ inputs }) {
  const folders = Object.keys(inputs).flatMap((file) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0] ?? []);
  return [...new Set(folders)].sort().map((folder) => {
    const dir = path.join(root, folder);
    const { name, version, license } = JSON.parse(fs.readFileSync(path.join(dir, 'package.json'), 'utf8'));
    const file = fs.readdirSync(dir).find((one) => /^licen[cs]e/i.test(one));
    return `${name} ${version} (${license})\n\n${file ? fs.readFileSync(path.join(dir, file), 'utf8') : ''}`;
  });
}

export async function buildAll({ types }) {
  const dist = path.join(root, 'dist');
  fs.rmSync(dist, { recursive: true, force: true });
  const metafile = await buildCli(dist);
  fs.writeFileSync(path.join(dist, 'third-party-licences.txt'), licencesOf(metafile).join('\n\n----\n\n'));
  await build({
    ...common,
    entryPoints: ['src/index.ts'],
    outdir: path.join(dist, 'lib'),
    packages: 'external',
  });
  fs.writeFileSync(path.join(dist, 'lib', 'package.json'), '{"type":"module"}\n');
  if (!types) return;
  const tsc = path.join(root, 'node_modules', 'typescript', 'bin', 'tsc');
  execFileSync(process.execPath, [tsc, '-p', 'tsconfig.types.json'], { cwd: root, stdio: ['ignore', 2, 2] });
}

if (process.argv[1] && fs.realpathSync(process.argv[1]) === fileURLToPath(import.meta.url))
  await buildAll({ types: true });
