// Builds the CLI, the library and its types into dist/. Plain JavaScript, since it runs before anything is built.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import v8 from 'node:v8';
import { build, transform } from 'esbuild';
import { compile, engine } from './bin-loader.cjs';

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
 * As it loads, pi-tui compiles a pattern of all emoji (100 ms) and makes a segmenter (20 ms). An empty prompt needs
 * neither, so each waits for its first use.
 */
const LAZY = [
  [
    String.raw`/^\p{RGI_Emoji}$/v`,
    String.raw`{ test(text) {
    if ([...text].length === 1) return /\p{Emoji_Presentation}/u.test(text);
    return (this.all ??= new RegExp('^\\p{RGI_Emoji}$', 'v')).test(text);
  } }`,
  ],
  [
    'new Intl.Segmenter(undefined, { granularity: "grapheme" })',
    '{ segment(text) { return (this.real ??= new Intl.Segmenter()).segment(text); } }',
  ],
];

const lazyUnicode = {
  name: 'lazy-unicode',
  setup({ onLoad }) {
    onLoad({ filter: /pi-tui\/dist\/utils\.js$/ }, ({ path: file }) => {
      let contents = fs.readFileSync(file, 'utf8');
      for (const [eager, lazy] of LAZY) {
        if (!contents.includes(eager)) throw new Error(`${file} no longer has ${eager}.`);
        contents = contents.replace(eager, () => lazy);
      }
      return { contents };
    });
  },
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
    entryPoints: ['src/cli/main.ts'],
    outdir: path.join(outdir, 'cli'),
    external: ['bufferutil', 'utf-8-validate', 'msgpackr-extract', 'pg', '@valkey/valkey-glide'],
    plugins: [lazyUnicode],
    metafile: true,
    write: false,
  });
  fs.mkdirSync(path.join(outdir, 'cli'), { recursive: true });
  fs.writeFileSync(path.join(outdir, 'package.json'), '{"type":"commonjs"}\n');
  const asCommonJs = { ...minify, format: 'cjs', target: common.target, supported: { 'dynamic-import': false } };
  for (const { path: file, text } of outputFiles) {
    const { code } = await transform(text, { ...asCommonJs, define: { 'import.meta.url': '__url' } });
    const url = code.includes('__url') ? 'const __url=require("node:url").pathToFileURL(__filename).href;' : '';
    // For each import of a built-in module, esbuild would copy all its properties.
    fs.writeFileSync(file, url + code.replace(/__toESM\(require\(("node:[\w/]+")\)(,1)?\)/g, 'require.builtIn($1)'));
  }
  fs.copyFileSync(path.join(root, 'scripts', 'bin-loader.cjs'), path.join(outdir, 'hermes.js'));
  fs.chmodSync(path.join(outdir, 'hermes.js'), 0o755);
  saveBytecode(metafile);
  return metafile;
}

/** What is loaded before a tree is listed a command starts in one, or the prompt appears. The rest would only add to the package. */
const HOT_ENTRIES =
  /^src\/(cli\/(main|program|commands\/(run|sweep|trees))|config\/schema|session\/store|tui\/(chat\/converse|rich\/rich-view))\.ts$|\/execa\/index\.js$/;

function saveBytecode({ outputs }) {
  const hot = new Set(Object.keys(outputs).filter((file) => HOT_ENTRIES.test(outputs[file].entryPoint)));
  for (const file of hot) {
    for (const { path: other, kind, external } of outputs[file].imports) {
      if (kind === 'import-statement' && !external) hot.add(other);
    }
    // V8 would otherwise leave every function to be compiled at its first call.
    v8.setFlagsFromString('--no-lazy');
    const script = compile(path.resolve(root, file));
    v8.setFlagsFromString('--lazy');
    fs.writeFileSync(path.resolve(root, `${file}.${engine}.bin`), script.createCachedData());
  }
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
