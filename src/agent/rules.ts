/** A project's instructions for agents: one file from each folder, of the first kind that it has. */
import fs from 'node:fs';
import path from 'node:path';
import { decodeText, isInside, namesIn, realPath } from '../base/files.js';
import type { Message } from './messages.js';

const KINDS = ['.hermes.md', 'HERMES.md', 'AGENTS.override.md', 'AGENTS.md', 'CLAUDE.md', '.cursorrules'];
/** All the files that are given at once may be this many times as long as one. */
const FILES_AT_ONCE = 3;
const MOST_PATHS = 50;
const NOT_THE_PROJECT = /(^|\/)(\.git|\.worktrees|node_modules|\.venv|vendor)(\/|$)/;

/** The text of a regular file, and one character more if it is longer than `most`. Empty if it cannot be read. */
export function readStart(file: string, most: number): string {
  try {
    const stats = fs.statSync(file);
    if (!stats.isFile()) return '';
    const [buffer, fd] = [Buffer.alloc(Math.min(stats.size, 4 * (most + 2))), fs.openSync(file, 'r')];
    try {
      const text = decodeText(buffer.subarray(0, fs.readSync(fd, buffer)));
      return text.includes('\0')
        ? ''
        : text
            .replace(/\r\n?/g, '\n')
            .trim()
            .slice(0, most + 1);
    } finally {
      fs.closeSync(fd);
    }
  } catch {
    return '';
  }
}

export const capped = (name: string, text: string, most: number): string =>
  text.length > most
    ? `${text.slice(0, most).toWellFormed()}\n\n[${name} is cut here. Read the file for the rest.]`
    : text;

interface RulesFile {
  /** From the top of the project. */
  name: string;
  text: string;
}

const headingOf = ({ name }: RulesFile): string => `# The project's instructions (${name})\n`;

export class Rules {
  readonly #dir: string;
  readonly #most: number;
  readonly #warn: ((message: string) => void) | undefined;

  /** `dir` is the real path of the project, and `most` the characters that one file may have. */
  constructor(dir: string, most: number, warn?: (message: string) => void) {
    this.#warn = warn;
    this.#dir = dir;
    this.#most = most;
  }

  #read(file: string): string {
    try {
      // A cloned repository must not be able to send any file of the user's to the model by linking to it.
      const real = realPath(file);
      const isOwn = isInside(this.#dir, real) && !/(^|\/)\.(git(\/|$)|env[^/]*$)/.test(path.relative(this.#dir, real));
      if (!isOwn)
        this.#warn?.(
          `${path.relative(this.#dir, file)} is not read: it links out of the project, or to a private file.`,
        );
      return isOwn ? readStart(real, this.#most) : '';
    } catch {
      return '';
    }
  }

  #fileIn(folder: string): RulesFile | undefined {
    const names = quietNamesIn(folder);
    for (const kind of KINDS) {
      // A page that happens to be called hermes.md is no instruction, but agents.md is meant as one.
      const name =
        names.find((one) => one === kind) ??
        names.find((one) => kind !== 'HERMES.md' && folder === this.#dir && one.toLowerCase() === kind.toLowerCase());
      const text = name && this.#read(path.join(folder, name));
      if (text) return { name: path.relative(this.#dir, path.join(folder, name)), text };
    }
    const ofClaude = names.includes('.claude') ? this.#read(path.join(folder, '.claude', 'CLAUDE.md')) : '';
    if (ofClaude) return { name: path.relative(this.#dir, path.join(folder, '.claude', 'CLAUDE.md')), text: ofClaude };
    const modules = path.join(folder, '.cursor', 'rules');
    const always = (names.includes('.cursor') ? quietNamesIn(modules) : [])
      .filter((name) => name.endsWith('.mdc'))
      .map(
        (name) =>
          /^---\n(?:.*\n)*?alwaysApply: *true *\n(?:.*\n)*?---\n([\s\S]*)/.exec(
            this.#read(path.join(modules, name)),
          )?.[1],
      );
    const text = always.filter(Boolean).join('\n\n');
    return text ? { name: path.relative(this.#dir, modules), text } : undefined;
  }

  /** From the top down. */
  #filesAbove(places: readonly string[]): RulesFile[] {
    const folders = new Set<string>();
    for (const place of places) {
      for (let at = place; isInside(this.#dir, at) && !folders.has(at); at = path.dirname(at)) folders.add(at);
    }
    return [...folders]
      .filter((folder) => !NOT_THE_PROJECT.test(path.relative(this.#dir, folder)))
      .sort()
      .flatMap((folder) => this.#fileIn(folder) ?? []);
  }

  /** The nearest files have the first claim on the room. */
  #render(files: readonly RulesFile[]): string {
    let room = FILES_AT_ONCE * this.#most;
    const parts = files.toReversed().map((file) => {
      const most = Math.min(room, this.#most);
      room -= Math.min(most, file.text.length);
      return headingOf(file) + capped(file.name, file.text, most);
    });
    return parts.reverse().join('\n\n');
  }

  /** For the system prompt. */
  atStart(cwd: string): string {
    const files = this.#filesAbove([this.#dir, cwd]);
    return (
      this.#render(files) + (files.length > 1 ? '\n\nWhere these differ, the file in the deeper folder wins.' : '')
    );
  }

  /** Those for the paths that a tool call names, less any that the model has been given. */
  reachedBy(words: readonly string[], cwd: string, system: string, history: readonly Message[]): string {
    const places = words.slice(0, MOST_PATHS).map((word) => path.resolve(cwd, word));
    const isKnown = (heading: string): boolean =>
      system.includes(heading) || history.some(({ content }) => content.includes(heading));
    // Those of the folders that it started in are as they were then.
    const isAbove = ({ name }: RulesFile): boolean =>
      isInside(path.join(this.#dir, path.dirname(name).replace(/(^|\/)\.(claude|cursor)$/, '')), cwd);
    return this.#render(this.#filesAbove(places).filter((file) => !isAbove(file) && !isKnown(headingOf(file))));
  }
}

function quietNamesIn(folder: string): string[] {
  try {
    return namesIn(folder).sort();
  } catch {
    return [];
  }
}
