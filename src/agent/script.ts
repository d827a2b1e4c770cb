/**
 * Runs a model's JavaScript in QuickJS, inside this process. It has no files, network or processes of its own, so all
 * that it does goes through the tools, with their sandbox and their approvals.
 */
import { setImmediate as nextTick } from 'node:timers/promises';
import variant from '@jitl/quickjs-singlefile-cjs-release-sync';
import { newQuickJSWASMModuleFromVariant } from 'quickjs-emscripten-core';
import { MB } from '../base/text.js';

const MOST = { calls: 100, memory: 64 * MB, stack: MB / 4 };
/** Between two calls. The process does nothing else meanwhile. */
const COMPUTING_MS = 1000;

export interface ScriptHost {
  /** Gives JSON. One with the key `error` is thrown. */
  call(name: string, args: string): Promise<string>;
  log(line: string): void;
}

/** Calls wait in a list, and the host takes them one at a time. */
const prelude = (names: readonly string[]): string => `
  const waiting = [];
  const show = (value) => (typeof value === 'string' ? value : value instanceof Error ? String(value) : JSON.stringify(value));
  const write = (...values) => __log(values.map(show).join(' '));
  globalThis.console = { log: write, info: write, warn: write, error: write };
  globalThis.tools = Object.fromEntries(${JSON.stringify(names)}.map((name) => [
    name, (args = {}) => new Promise((resolve) => waiting.push({ name, args: JSON.stringify(args), resolve }))
      .then((result) => { if ('error' in result) throw new Error(name + ': ' + result.error); return result; }),
  ]));
  const state = {};
  globalThis.__begin = (code) => (async () => (async () => {}).constructor(code)())().then(
    (value) => { if (value !== undefined) write(value); state.isDone = true; },
    (error) => { state.error = String(error); },
  );
  globalThis.__next = () => JSON.stringify({ ...state, name: waiting[0]?.name, args: waiting[0]?.args });
  globalThis.__answer = (json) => waiting.shift().resolve(JSON.parse(json));`;

/** Returns why it failed, if it did. */
export async function runScript(
  code: string,
  names: readonly string[],
  host: ScriptHost,
  signal: AbortSignal,
): Promise<string | undefined> {
  // A module of its own, whose memory goes with it.
  const runtime = (await newQuickJSWASMModuleFromVariant(variant as never)).newRuntime();
  let deadline = 0;
  runtime.setMemoryLimit(MOST.memory);
  runtime.setMaxStackSize(MOST.stack);
  runtime.setInterruptHandler(() => Date.now() > deadline);
  const vm = runtime.newContext();
  vm.setProp(
    vm.global,
    '__log',
    vm.newFunction('log', (line) => host.log(vm.getString(line))),
  );
  const step = (source: string): { isDone?: boolean; error?: string; name?: string; args?: string } => {
    deadline = Date.now() + COMPUTING_MS;
    try {
      vm.unwrapResult(vm.evalCode(source));
      vm.unwrapResult(runtime.executePendingJobs());
      const state = vm.getString(vm.unwrapResult(vm.evalCode('__next()')));
      if (Date.now() <= deadline) return JSON.parse(state);
    } catch (error) {
      if (Date.now() <= deadline) return { error: String(error) };
    }
    return { error: `It computed for more than ${COMPUTING_MS / 1000} s. Use the terminal for that.` };
  };
  let state = step(`{${prelude(names)}} __begin(${JSON.stringify(code)});`);
  for (let calls = 1; state.name !== undefined && !state.error; calls++) {
    if (calls > MOST.calls) return `A script may make ${MOST.calls} calls. Those were made, and no more.`;
    const answer = await host.call(state.name, state.args ?? '{}');
    await nextTick(undefined, { signal });
    state = step(`__answer(${JSON.stringify(answer)})`);
  }
  return state.error ?? (state.isDone ? undefined : 'It waits for something that cannot happen.');
}
