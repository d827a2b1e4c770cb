/** A file's hunks as the rows of a unified or a split diff. */

import type { DiffFile } from '../../dashboard/diff-files.js';

export interface Line {
  /** `gap` stands before a hunk, and `note` is git's remark on the line above. */
  kind: 'added' | 'deleted' | 'same' | 'gap' | 'note';
  text: string;
  old?: number;
  new?: number;
  /** The lines that are highlighted together with it. */
  block: Line[];
}

/** In a unified diff each row has one line. In a split one it has the old and the new, either of which may be missing. */
export type Row = [Line] | [Line | undefined, Line | undefined];

/** Highlighting a longer block would be felt while scrolling. */
const BLOCK_LINES = 200;
const KINDS: Record<string, Line['kind']> = { '+': 'added', '-': 'deleted', '\\': 'note' };

export function linesOf({ hunks }: DiffFile): Line[] {
  const lines: Line[] = [];
  for (const hunk of hunks) {
    let [old, fresh, block] = [hunk.oldStart, hunk.newStart, [] as Line[]];
    if (old > 1 || fresh > 1) lines.push({ kind: 'gap', text: `Line ${fresh}`, block: [] });
    for (const raw of hunk.lines) {
      const kind = KINDS[raw.charAt(0)] ?? 'same';
      if (block.length === BLOCK_LINES) block = [];
      const line: Line = { kind, text: raw.slice(1).replace(/\r$/, ''), block };
      if (kind === 'same' || kind === 'deleted') line.old = old++;
      if (kind === 'same' || kind === 'added') line.new = fresh++;
      block.push(line);
      lines.push(line);
    }
  }
  return lines;
}

/** Deleted lines stand beside the added ones that follow them. */
export function splitRows(lines: readonly Line[]): Row[] {
  const rows: Row[] = [];
  let [left, right, previous]: [Line[], Line[], Line?] = [[], []];
  const flush = (): void => {
    for (let at = 0; at < Math.max(left.length, right.length); at++) rows.push([left[at], right[at]]);
    [left, right] = [[], []];
  };
  for (const line of lines) {
    const kind = line.kind === 'note' ? previous?.kind : line.kind;
    if (kind === 'deleted') left.push(line);
    else if (kind === 'added') right.push(line);
    else {
      flush();
      rows.push(line.kind === 'same' ? [line, line] : [line]);
    }
    previous = line;
  }
  flush();
  return rows;
}
