/** Git's patch as a list of files, for the page to draw. */

import { parsePatch } from 'diff';
import { HermesError } from '../base/errors.js';
import { createHash } from '../base/hash.js';
import { MB } from '../base/text.js';

export interface DiffFile {
  path: string;
  /** Where it was, if it has been renamed. */
  from?: string;
  /** Such as `new`, `deleted` or `binary`. */
  notes: string[];
  /** It changes with the file's diff, which then counts as not viewed. */
  id: string;
  added: number;
  deleted: number;
  /** Each line begins with a space, `+`, `-`, or `\` for a note on the line before. */
  hunks: { oldStart: number; newStart: number; lines: string[] }[];
}

const MAX_DIFF_BYTES = 20 * MB;

export function checkDiffSize(bytes: number): void {
  if (bytes > MAX_DIFF_BYTES)
    throw new HermesError('failed', `The diff is larger than the ${MAX_DIFF_BYTES / MB} MB that the dashboard shows.`, {
      hint: 'Read it in the terminal, where `hermes diff --stat` shows which files are large.',
    });
}

export function filesOfPatch(patch: string): DiffFile[] {
  return patch.split(/(?<=\n)(?=diff --git )/).flatMap((section) => {
    const [text = '', binaryData] = section.split('\nGIT binary patch\n');
    const [file] = section ? parsePatch(text) : [];
    if (!file) return [];
    const [from, to] = [file.oldFileName, file.newFileName].map((name) =>
      name === '/dev/null' ? undefined : name?.slice(2),
    );
    const lines = file.hunks.flatMap((hunk) => hunk.lines);
    const notes = [
      file.isCreate && 'new',
      file.isDelete && 'deleted',
      (file.isBinary || binaryData !== undefined) && 'binary',
      file.oldMode && file.newMode && `mode ${file.oldMode.slice(-3)} → ${file.newMode.slice(-3)}`,
      file.isCreate && file.newMode === '120000' && 'link',
    ];
    return {
      path: to ?? from ?? '',
      from: file.isRename ? from : undefined,
      notes: notes.filter((note) => typeof note === 'string'),
      id: createHash('sha1').update(section).digest('hex').slice(0, 16),
      added: lines.filter((line) => line.startsWith('+')).length,
      deleted: lines.filter((line) => line.startsWith('-')).length,
      hunks: file.hunks.map(({ oldStart, newStart, lines }) => ({ oldStart, newStart, lines })),
    };
  });
}
