import * as z from 'zod/mini';
import { messageOf } from '../../base/errors.js';
import { decodeText } from '../../base/files.js';
import { count, size } from '../../base/text.js';
import { keepImage } from '../images.js';
import { clipLine, MAX_RESULT_CHARS } from './clip.js';
import { linesOf } from './file-access.js';
import { openFile } from './open-file.js';
import { defineTool, described, type Tool } from './tool.js';

const DEFAULT_LINES = 2000;
const MAX_LINE_CHARS = 2000;

export const readFile: Tool = defineTool({
  name: 'read_file',
  toolset: 'file',
  description:
    'Reads a text file, or shows you an image. Each line starts with its number and a tab, which are not part of the file.',
  schema: z.object({
    path: z.string(),
    offset: described(z.optional(z.number()), 'The first line to show, counting from 1.'),
    limit: described(z.optional(z.number()), 'The most lines to show.'),
  }),
  subject: 'path',
  async run({ path, offset = 1, limit = 0 }, context) {
    const bytes = await (await openFile(context, path, 'read')).read();
    const text = decodeText(bytes);
    if (text.slice(0, 8000).includes('\0')) {
      const image = await keepImage(context.imagesDir, bytes).catch((error: unknown) => {
        throw new Error(`${path} cannot be shown: ${messageOf(error)}.`);
      });
      if (image) return image;
      throw new Error(`${path} is a binary file of ${size(bytes.length)}.`);
    }
    if (context.isForScript) {
      const start = Math.max(0, offset - 1);
      return text
        .split(/(?<=\n)/)
        .slice(start, limit >= 1 ? start + limit : undefined)
        .join('');
    }
    const lines = linesOf(text);
    if (lines.length === 0) return '[The file is empty.]';
    const first = Math.max(1, Math.floor(offset));
    if (first > lines.length) throw new Error(`${path} has only ${count(lines.length, 'line')}.`);

    const shown: string[] = [];
    let room = MAX_RESULT_CHARS;
    for (const line of lines.slice(first - 1, first - 1 + (limit >= 1 ? limit : DEFAULT_LINES))) {
      const numbered = `${first + shown.length}\t${clipLine(context.redact(line), MAX_LINE_CHARS)}`;
      room -= numbered.length + 1;
      if (room < 0) break;
      shown.push(numbered);
    }
    const next = first + shown.length;
    if (next <= lines.length) shown.push(`[The file has ${lines.length} lines. Go on with offset ${next}.]`);
    return shown.join('\n');
  },
});
