import * as z from 'zod/mini';
import { count, firstFew } from '../../base/text.js';
import { REDACTED, type Redact } from '../../process/secrets.js';
import { clipLine } from './clip.js';
import { editDiff } from './edit-diff.js';
import { linesOf } from './file-access.js';
import { openFile } from './open-file.js';
import { defineTool, described, type Tool } from './tool.js';

export const patch: Tool = defineTool({
  name: 'patch',
  toolset: 'file',
  description:
    'Replaces exact text in a file. old_string must match one place only, indentation included, unless ' +
    "replace_all is set. The file's line endings are kept.",
  schema: z.object({
    path: z.string(),
    old_string: described(z.string(), 'The text to replace, without line numbers.'),
    new_string: z.string(),
    replace_all: z.optional(z.boolean()),
  }),
  subject: 'path',
  async run({ path, old_string, new_string, replace_all = false }, context) {
    const file = await openFile(context, path, 'write');
    if (old_string === '') throw new Error('old_string is empty. To create a file, use write_file.');
    if (old_string === new_string) throw new Error('old_string and new_string are the same.');
    const bytes = await file.read();
    // As latin1, one character is one byte, so all that is not replaced goes back exactly as it was.
    const original = bytes.toString('latin1');
    if (/^(\xff\xfe|\xfe\xff)/.test(original)) throw new Error(`${path} is UTF-16, which patch cannot edit.`);
    const text = original.replaceAll('\r\n', '\n');
    const needle = asBytes(old_string);

    const starts = occurrences(text, needle, replace_all ? needle.length : 1);
    if (starts.length === 0) {
      throw new Error(`old_string is not in ${path}.\n${explainMiss(bytes.toString(), old_string, context.redact)}`);
    }
    const lines = (): string => {
      const numbers = starts.map((start, index) => (index < 5 ? String(lineAt(text, start)) : ''));
      return `${starts.length > 1 ? 'lines' : 'line'} ${firstFew(numbers, 5)}`;
    };
    if (starts.length > 1 && !replace_all) {
      throw new Error(
        `old_string matches ${starts.length} places in ${path} (${lines()}).\n` +
          'Add the lines around the one that you mean, or set replace_all.',
      );
    }
    const patched = Buffer.from(replaced(original, starts, needle.length, asBytes(new_string)), 'latin1');
    await file.write(patched);
    const output = `Made ${count(starts.length, 'replacement')} in ${path} (${lines()}).`;
    return { ok: true, output, diff: editDiff(bytes, patched, context.redact) };
  },
});

function asBytes(text: string): string {
  return Buffer.from(text.replaceAll('\r\n', '\n')).toString('latin1');
}

function occurrences(text: string, needle: string, step: number): number[] {
  const starts: number[] = [];
  for (let at = text.indexOf(needle); at >= 0; at = text.indexOf(needle, at + step)) starts.push(at);
  return starts;
}

function lineAt(text: string, offset: number): number {
  return occurrences(text.slice(0, offset), '\n', 1).length + 1;
}

/** `starts` and `length` count a CRLF as one character. New lines end as the line that they are put in does. */
function replaced(original: string, starts: number[], length: number, replacement: string): string {
  const withCrlf = replacement.replaceAll('\n', '\r\n');
  const lastLineEnd = original.lastIndexOf('\n');
  let [at, counted, lineEnd] = [0, 0, -1];
  const advanceTo = (offset: number): number => {
    for (; counted < offset; counted += 1) at += original.startsWith('\r\n', at) ? 2 : 1;
    return at;
  };
  let result = '';
  for (const start of starts) {
    result += original.slice(at, advanceTo(start));
    if (lineEnd < at) lineEnd = at > lastLineEnd ? lastLineEnd : original.indexOf('\n', at);
    result += original[lineEnd - 1] === '\r' ? withCrlf : replacement;
    advanceTo(start + length);
  }
  return result + original.slice(at);
}

function explainMiss(text: string, wanted: string, redact: Redact): string {
  if (wanted.includes(REDACTED)) return `${REDACTED} stands for a secret, and is not in the file. Leave that part out.`;
  if (wanted.includes('\ufffd')) return '\ufffd stands for bytes that are not UTF-8. Leave that part out.';
  const squeezed = (line: string): string => line.replace(/\s+/g, '');
  const lines = linesOf(text);
  const targets = linesOf(wanted.trim()).map(squeezed);
  const rows = new Map(targets.map((target, row) => [target, row]));

  // Each line that is also in old_string votes for where old_string would then start.
  const votes = new Map<number, number>();
  for (const [index, line] of lines.map(squeezed).entries()) {
    const row = targets.length === 1 && line.includes(targets[0] ?? '') ? 0 : rows.get(line);
    if (line && row !== undefined) votes.set(index - row, (votes.get(index - row) ?? 0) + line.length);
  }
  const [best] = [...votes].sort((a, b) => b[1] - a[1]);
  if (!best) return 'Nothing like it is there. Read the file again.';
  const first = Math.max(0, best[0]);
  const nearest = lines.slice(first, first + targets.length);
  const onlySpace = squeezed(nearest.join('')).includes(targets.join(''));
  return [
    onlySpace ? 'This differs from it only in white space:' : 'The nearest text is:',
    ...nearest.slice(0, 40).map((line, index) => `${first + index + 1}\t${clipLine(redact(line), 300)}`),
  ].join('\n');
}
