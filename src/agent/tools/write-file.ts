import * as z from 'zod/mini';
import { count, MB } from '../../base/text.js';
import { REDACTED } from '../../process/secrets.js';
import { editDiff } from './edit-diff.js';
import { openFile } from './open-file.js';
import { defineTool, type Tool } from './tool.js';

export const writeFile: Tool = defineTool({
  name: 'write_file',
  toolset: 'file',
  description: 'Creates a file, and its folders, or replaces all of its content. To change part of a file, use patch.',
  schema: z.object({ path: z.string(), content: z.string() }),
  subject: 'path',
  async run({ path, content }, context) {
    const file = await openFile(context, path, 'write');
    const size = await file.size();
    const existed = size !== undefined;
    const old = existed && content.includes(REDACTED) ? (await file.read()).toString() : '';
    if (context.redact(old) !== old) {
      throw new Error(`${path} holds a secret that you see as ${REDACTED}, and this would erase it. Use patch.`);
    }
    const bytes = Buffer.from(content);
    const before = !existed ? Buffer.alloc(0) : size <= MB ? await file.read() : undefined;
    await file.write(bytes);
    const output = `${existed ? 'Replaced' : 'Created'} ${path} (${count(bytes.length, 'byte')}).`;
    return { ok: true, output, diff: before && editDiff(before, bytes, context.redact) };
  },
});
