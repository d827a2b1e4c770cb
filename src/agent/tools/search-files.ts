import path from 'node:path';
import vm from 'node:vm';
import * as z from 'zod/mini';
import { messageOf } from '../../base/errors.js';
import { decodeText, isInside, lstatIfAny } from '../../base/files.js';
import { count } from '../../base/text.js';
import { expandBraces } from '../braces.js';
import { isRecord } from '../messages.js';
import { clipLine, MAX_RESULT_CHARS } from './clip.js';
import { linesOf, readBytes, regularFileAt } from './file-access.js';
import { isHidden, locate } from './open-file.js';
import { defineTool, described, type Tool } from './tool.js';
import { filesUnder, matcher } from './walk.js';

const MAX_MATCHES = 200;
const MAX_LINE_CHARS = 300;
const SEARCH_MS = 20_000;
const FILE_MS = 2000;

export const searchFiles: Tool = defineTool({
  name: 'search_files',
  toolset: 'file',
  description:
    'Finds lines that match a regular expression, as path:line:text. It skips binary files and what .gitignore ' +
    'excludes. With an empty pattern it lists the files instead.',
  schema: z.object({
    pattern: described(z.string(), 'A JavaScript regular expression. Start it with (?i) to ignore case.'),
    path: described(z.optional(z.string()), 'A folder or file. Defaults to the working directory.'),
    glob: described(z.optional(z.string()), 'Only these files, such as *.ts or src/**/*.{js,jsx}.'),
  }),
  subject: 'pattern',
  async run({ pattern, path: given = '.', glob }, context, signal) {
    const { file: start, isHere, shell } = await locate(context, given);
    if (!isHere) throw new Error(`${given} is not among the project's files. Search it with grep in the terminal.`);
    const isFolder = lstatIfAny(start)?.isDirectory();
    if (!isFolder && !regularFileAt(start)) throw new Error(`${start} does not exist.`);
    const regex = compiled(pattern);
    const globs = glob ? globMatcher(glob) : undefined;
    const bounded = timeLimiter();
    const deadline = Date.now() + SEARCH_MS;
    const found: string[] = [];
    let [room, unread] = [MAX_RESULT_CHARS, 0];

    for await (const file of isFolder ? filesUnder(context.dir, start) : [start]) {
      signal.throwIfAborted();
      if (isHidden(shell, file)) continue;
      if (Date.now() > deadline) return [...found, '[Stopped at the time limit. Narrow the path or glob.]'].join('\n');
      const name = isInside(context.dir, file) ? path.relative(context.cwd, file) : file;
      if (globs && isFolder && !bounded(() => globs([path.relative(start, file), name]), name)) continue;
      const lines = pattern === '' ? [] : textLines(file);
      if (!lines) unread += 1;
      const hits = lines?.length ? bounded(() => matchingLines(lines, regex), name) : [];
      const shown = (index: number): string => clipLine(context.redact(lines?.[index] ?? ''), MAX_LINE_CHARS);
      for (const line of pattern === '' ? [name] : hits.map((index) => `${name}:${index + 1}:${shown(index)}`)) {
        room -= line.length + 1;
        if (found.length === MAX_MATCHES || room < 0)
          return [...found, '[There are more. Narrow the search.]'].join('\n');
        found.push(line);
      }
    }
    const skipped = unread > 0 ? `\n[Skipped ${count(unread, 'file')}: too large or not readable.]` : '';
    return (found.join('\n') || 'No matches.') + skipped;
  },
});

function compiled(pattern: string): RegExp {
  try {
    return pattern.startsWith('(?i)') ? new RegExp(pattern.slice(4), 'i') : new RegExp(pattern);
  } catch (error) {
    throw new Error(`${messageOf(error)}. Put a backslash before any of ( ) [ ] { } * + ? . that you mean literally.`);
  }
}

/** A glob may be meant from the searched folder or from the working directory, so it is given both names. */
function globMatcher(glob: string): (names: string[]) => boolean {
  const excludes = glob.startsWith('!');
  const patterns = matcher(expandBraces(glob.replace(/^!?(\.\/)?/, '')));
  return (names) => names.some((name) => patterns.ignores(name)) !== excludes;
}

function textLines(file: string): string[] | undefined {
  try {
    const text = decodeText(readBytes(file));
    return text.slice(0, 8000).includes('\0') ? [] : linesOf(text);
  } catch {
    return undefined;
  }
}

function matchingLines(lines: string[], regex: RegExp): number[] {
  const hits: number[] = [];
  for (let index = 0; index < lines.length && hits.length <= MAX_MATCHES; index += 1) {
    if (regex.test(lines[index] ?? '')) hits.push(index);
  }
  return hits;
}

/** Only `vm`'s watchdog can stop a regular expression that is backtracking, short of a second thread. */
function timeLimiter(): <T>(work: () => T, name: string) => T {
  const context = vm.createContext();
  const script = new vm.Script('work()');
  return (work, name) => {
    context.work = work;
    try {
      return script.runInContext(context, { timeout: FILE_MS });
    } catch (error) {
      // It comes from the other context, so it is no instance of our Error.
      if (!isRecord(error) || error.code !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw error;
      throw new Error(`The pattern took too long on ${name}. Use a simpler one, with no nested repetition.`);
    }
  };
}
