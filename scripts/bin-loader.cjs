#!/usr/bin/env node
// Becomes dist/hermes.js. It loads the CLI's chunks with the bytecode that the build saved, and so skips compiling them.
const fs = require('node:fs');
const { Script } = require('node:vm');

/** Bytecode suits only the very Node that made it. Any other compiles the source, as usual. */
const engine = `${process.version}-${process.platform}-${process.arch}-${fs.statSync(process.execPath).size}`;
const loaded = new Map();

function compile(file, cachedData) {
  const source = `(function(exports,require,module,__filename){"use strict";${fs.readFileSync(file, 'utf8')}\n})`;
  return new Script(source, { filename: file, cachedData });
}

function load(name) {
  if (!name.startsWith('./')) return require(name);
  if (!loaded.has(name)) {
    const file = `${__dirname}/cli${name.slice(1)}`;
    const bytecode = `${file}.${engine}.bin`;
    const chunk = { exports: {} };
    loaded.set(name, chunk);
    const script = compile(file, fs.existsSync(bytecode) ? fs.readFileSync(bytecode) : undefined);
    script.runInThisContext()(chunk.exports, load, chunk, file);
  }
  return loaded.get(name).exports;
}

load.builtIn = (name) => Object.create(require(name), { default: { value: require(name) } });

if (require.main === module) load('./main.js');
else module.exports = { compile, engine };
