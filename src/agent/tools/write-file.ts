import * as z from 'zod/mini';
import { count } from '../../base/text.js';
import { REDACTED } from '../secrets.js';
import { locateForWriting, readBytes, regularFileAt, writeBytes } from './file-access.js';
import { defineTool, type Tool } from './tool.js';

export const writeFile: Tool = defineTool({
  name: 'write_file',
  toolset: 'file',
  description: 'Creates a file, and its folders, or replaces all of its content. To change part of a file, use patch.',
  schema: z.object({ path: z.string(), content: z.string() }),
  subject: 'path',
  run({ path, content }, workspace) {
    const file = locateForWriting(workspace, path);
    const existed = regularFileAt(file) !== undefined;
    const old = existed && content.includes(REDACTED) ? readBytes(file).toString() : '';
    if (workspace.redact(old) !== old) {
      throw new Error(`${path} holds a secret that you see as ${REDACTED}, and this would erase it. Use patch.`);
    }
    const bytes = Buffer.from(content);
    writeBytes(file, bytes);
    return `${existed ? 'Replaced' : 'Created'} ${path} (${count(bytes.length, 'byte')}).`;
  },
});
