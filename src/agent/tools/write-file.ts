import * as z from 'zod/mini';
import { count, MB } from '../../base/text.js';
import { REDACTED } from '../../process/secrets.js';
import { editDiff } from './edit-diff.js';
import { locateForWriting, readBytes, regularFileAt, writeBytes } from './file-access.js';
import { defineTool, type Tool } from './tool.js';

export const writeFile: Tool = defineTool({
  name: 'write_file',
  toolset: 'file',
  description: 'Creates a file, and its folders, or replaces all of its content. To change part of a file, use patch.',
  schema: z.object({ path: z.string(), content: z.string() }),
  subject: 'path',
  run({ path, content }, context) {
    const file = locateForWriting(context, path);
    const stats = regularFileAt(file);
    const existed = stats !== undefined;
    const old = existed && content.includes(REDACTED) ? readBytes(file).toString() : '';
    if (context.redact(old) !== old) {
      throw new Error(`${path} holds a secret that you see as ${REDACTED}, and this would erase it. Use patch.`);
    }
    const bytes = Buffer.from(content);
    const before = !stats ? Buffer.alloc(0) : stats.size <= MB ? readBytes(file) : undefined;
    writeBytes(file, bytes);
    const output = `${existed ? 'Replaced' : 'Created'} ${path} (${count(bytes.length, 'byte')}).`;
    return { ok: true, output, diff: before && editDiff(before, bytes, context.redact) };
  },
});
