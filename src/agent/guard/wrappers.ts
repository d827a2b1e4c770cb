/** A dangerous command can hide behind `sudo`, `xargs` or `sh -c`. This finds the command that would really run. */
import path from 'node:path';
import { foundBy, from, type Invocation, optionsOf, UNKNOWN } from './invocation.js';

/** Programs that run the rest of their arguments, each with its flags that take a value. */
const WRAPPERS = new Map(
  Object.entries({
    sudo: '-u -g -h -p -C -D -R -T --user --group --chdir',
    doas: '-u -C',
    env: '-u -C -S --unset --chdir --split-string',
    command: '',
    builtin: '',
    exec: '-a',
    nohup: '',
    setsid: '',
    busybox: '',
    time: '-f -o',
    nice: '-n --adjustment',
    ionice: '-c -n',
    stdbuf: '-i -o -e',
    timeout: '-k -s --kill-after --signal',
    flock: '-w -E --timeout',
    watch: '-n --interval',
    npx: '-p --package',
    xargs: '-a -d -E -I -J -L -n -P -s --arg-file --delimiter --max-args --max-procs',
  }),
);

export function invocationOf(
  [program = '', ...args]: string[],
  context: Omit<Invocation, 'name' | 'args'>,
): Invocation {
  return { ...context, name: path.basename(program), args };
}

/** The commands that this one runs, as `sudo`, `xargs` and `find -exec` do. */
export function wrappedBy(call: Invocation): Invocation[] {
  if (call.name === 'find') return executedByFind(call);
  const valued = WRAPPERS.get(call.name);
  if (valued === undefined) return [];
  const options = optionsOf(call.args, valued, { stopAtOperand: true });
  if (call.name === 'command' && options.has('-v', '-V')) return [];
  const words = options.operands.slice(call.name === 'timeout' || call.name === 'flock' ? 1 : 0);

  if (call.name === 'xargs') {
    const items = (options.has('-a', '--arg-file') ? UNKNOWN : (call.input ?? UNKNOWN)).match(/\S+/g) ?? [];
    const [mark = options.has('-i', '--replace') ? '{}' : undefined] = options.values('-I', '-J');
    const runs = mark ? items.map((item) => words.map((word) => word.split(mark).join(item))) : [[...words, ...items]];
    return runs.map((run) => invocationOf(run, { ...call, input: undefined }));
  }

  const env = { ...call.env };
  if (call.name === 'env') words.unshift(...(options.values('-S', '--split-string')[0]?.match(/\S+/g) ?? []));
  while (/^\w+=/.test(words[0] ?? '')) {
    const [name = '', value] = (words.shift() ?? '').split(/=(.*)/s);
    env[name] = value;
  }
  const [folder] = options.values('--chdir', call.name === 'env' ? '-C' : '-D');
  return words.length > 0
    ? [invocationOf(words, { ...call, env, cwd: folder ? from(call.cwd, folder) : call.cwd })]
    : [];
}

function executedByFind(call: Invocation): Invocation[] {
  return call.args.flatMap((arg, index) => {
    if (!/^-(exec|ok)(dir)?$/.test(arg)) return [];
    const rest = call.args.slice(index + 1);
    const end = rest.findIndex((word) => word === ';' || word === '+');
    const words = end < 0 ? rest : rest.slice(0, end);
    const withFile = (file: string): string[] => words.map((word) => word.split('{}').join(file));
    return foundBy(call.args).map((file) => invocationOf(withFile(file), call));
  });
}

/** The shell code that this command runs, as `sh -c` and `eval` do, and its `$0`, `$1` and so on. */
export function scriptOf({ name, args, input }: Invocation): { source: string; params: string[] } | undefined {
  if (name === 'eval') return { source: args.join(' '), params: [] };
  if (name === 'trap') return { source: args[0] ?? '', params: [] };
  if (!/^(ba|da|z|k|a)?sh$/.test(name)) return undefined;
  const { has, operands } = optionsOf(args, '-o -O --rcfile', { stopAtOperand: true });
  if (has('-c')) return { source: operands[0] ?? '', params: operands.slice(1) };
  const readsInput = !has('-n') && (has('-s') || operands.length === 0 || operands[0] === '-');
  return readsInput && input !== undefined ? { source: input, params: [] } : undefined;
}
