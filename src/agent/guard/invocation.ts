/** The guard judges a command without running it, so it needs stand-ins for the words that it cannot know. */
import type { Environment } from '../../process/environment.js';

/** Stands in a word for what only running the command could tell. No real word holds a NUL. */
export const UNKNOWN = '\0';
/** Stands for a name that a listing such as `ls` or `find` will supply. */
export const SOME_NAME = '…';
/** Stands for process ids found by name or by port. */
export const FOUND_PIDS = '\0pids';

/** One simple command, with its words expanded as far as can be known. */
export interface Invocation {
  /** The program's name without its folder. */
  name: string;
  args: string[];
  /** Absolute, or `UNKNOWN`. */
  cwd: string;
  env: Environment;
  /** What it reads on standard input, if anything. */
  input: string | undefined;
}

export interface Options {
  operands: string[];
  has(...flags: string[]): boolean;
  values(...flags: string[]): string[];
}

/** Splits arguments as getopt would. `valued` lists the flags that take a value. */
export function optionsOf(args: string[], valued = '', { stopAtOperand = false } = {}): Options {
  const takesValue = new Set(valued.split(' '));
  const given: [flag: string, value?: string][] = [];
  const operands: string[] = [];
  const rest = [...args];
  for (let arg = rest.shift(); arg !== undefined; arg = rest.shift()) {
    if (arg === '--') operands.push(...rest.splice(0));
    else if (!/^-./s.test(arg)) operands.push(arg, ...(stopAtOperand ? rest.splice(0) : []));
    else if (arg.startsWith('--')) {
      const [flag = arg, value] = arg.split(/=(.*)/s);
      given.push([flag, value ?? (takesValue.has(flag) ? rest.shift() : undefined)]);
    } else {
      for (let at = 1; at < arg.length; at += 1) {
        const flag = `-${arg[at]}`;
        given.push([flag, takesValue.has(flag) ? arg.slice(at + 1) || rest.shift() : undefined]);
        if (takesValue.has(flag)) break;
      }
    }
  }
  return {
    operands,
    has: (...flags) => given.some(([flag]) => flags.includes(flag)),
    values: (...flags) => given.flatMap(([flag, value]) => (flags.includes(flag) && value !== undefined ? value : [])),
  };
}

/** `file` as seen from `cwd`. Nothing is normalised, since `..` after a link is not the link's parent. */
export function from(cwd: string, file: string): string {
  return file.startsWith('/') || file.startsWith(UNKNOWN) ? file : `${cwd}/${file}`;
}

/** A stand-in for each path that `find` will visit. */
export function foundBy(args: string[]): string[] {
  const rest = args.filter((arg) => !/^-[HLPE]$/.test(arg));
  const end = rest.findIndex((arg) => /^[-(!]/.test(arg));
  const roots = end < 0 ? rest : rest.slice(0, end);
  return (roots.length > 0 ? roots : ['.']).map((root) => `${root}/${SOME_NAME}`);
}
