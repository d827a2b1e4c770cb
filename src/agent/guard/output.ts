/** A command's arguments can come from another's output, so the guard has to guess what that one will print. */
import path from 'node:path';
import { isInside } from '../../base/files.js';
import { FOUND_PIDS, foundBy, type Invocation, optionsOf, SOME_NAME, UNKNOWN } from './invocation.js';

/**
 * A stand-in for what a command will print, good enough to tell where the paths in `rm $(…)` or `… | xargs rm` lie.
 */
export function outputOf({ name, args, cwd, env, input }: Invocation, dir: string): string {
  const { operands, has, values } = optionsOf(args, name === 'mktemp' ? '-p' : '-n');
  const namesIn = (folders: string[]): string =>
    (folders.length > 0 ? folders : ['.']).map((folder) => `${folder}/${SOME_NAME}`).join('\n');
  switch (name) {
    case 'echo':
      return args.filter((arg) => !/^-[neE]+$/.test(arg)).join(' ');
    case 'printf':
      return (args.length > 1 ? args.slice(1) : args).join('\n').replaceAll('\\n', '\n');
    case 'pwd':
      return cwd;
    case 'mktemp': {
      const folder = operands[0] && !has('-t') ? path.dirname(operands[0]) : env.TMPDIR || '/tmp';
      return `${values('-p', '--tmpdir')[0] ?? folder}/tmp.${SOME_NAME}`;
    }
    case 'dirname':
      return operands[0]?.includes(UNKNOWN) ? UNKNOWN : path.dirname(operands[0] ?? '.');
    case 'basename':
    case 'date':
    case 'seq':
      return SOME_NAME;
    case 'realpath':
    case 'readlink':
      return operands.join('\n');
    case 'find':
      return foundBy(args).join('\n');
    case 'ls':
      return namesIn(operands);
    case 'grep':
    case 'rg':
      if (has('-l', '-L', '--files-with-matches')) return namesIn(operands.slice(1));
      return operands.length > 1 ? UNKNOWN : (input ?? UNKNOWN);
    case 'cat':
    case 'sort':
    case 'uniq':
    case 'head':
    case 'tail':
      return operands.length > 0 ? UNKNOWN : (input ?? UNKNOWN);
    case 'git':
      if (args[0] === 'ls-files' || (args[0] === 'grep' && has('-l')) || has('--name-only')) return namesIn([]);
      return args[0] === 'rev-parse' && has('--show-toplevel') && isInside(dir, path.resolve(cwd)) ? dir : UNKNOWN;
    case 'pgrep':
    case 'pidof':
    case 'lsof':
    case 'fuser':
    case 'ps':
      return FOUND_PIDS;
    default:
      return input === FOUND_PIDS ? FOUND_PIDS : UNKNOWN;
  }
}
