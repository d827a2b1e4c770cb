/** An MCP server's tools, as the agent's own. */
import type { CallToolResult } from '@modelcontextprotocol/sdk/types.js';
import { keepImage } from '../../agent/images.js';
import type { Tool } from '../../agent/tools/tool.js';
import { createHash } from '../../base/hash.js';
import type { Connection } from './connection.js';

/** What model providers allow. */
const MOST_NAME = 64;
const MOST_DESCRIPTION = 4000;

const matches = (patterns: readonly string[], name: string): boolean =>
  patterns.some((pattern) =>
    new RegExp(
      `^${pattern
        .replace(/[\\^$.+()[\]{}|]/g, '\\$&')
        .replace(/\*+/g, '.*')
        .replaceAll('?', '.')}$`,
    ).test(name),
  );

async function textOf({ content = [], structuredContent }: CallToolResult, imagesDir: string): Promise<string> {
  const parts = content.map(async (part) => {
    const image =
      part.type === 'image' && (await keepImage(imagesDir, Buffer.from(part.data, 'base64')).catch(() => undefined));
    if (image) return image;
    if (part.type === 'text') return part.text;
    if (part.type === 'resource_link') return `[${part.name}: ${part.uri}]`;
    if (part.type === 'resource')
      return 'text' in part.resource ? part.resource.text : `[${part.resource.uri}, which is not text]`;
    return `[${part.mimeType}, which cannot be shown]`;
  });
  return (
    (await Promise.all(parts)).join('\n') ||
    (structuredContent ? JSON.stringify(structuredContent) : '[It gave no output.]')
  );
}

/** In an order that does not depend on which server was the first to answer. */
export function toolsFrom(connections: readonly Connection[]): Tool[] {
  const tools = new Map<string, Tool>();
  for (const connection of connections) {
    const { name: server, include, exclude = [], isTrusted } = connection.server;
    for (const { name: own, description = '', inputSchema, annotations } of connection.offered) {
      if (include ? !matches(include, own) : matches(exclude, own)) continue;
      let name = `mcp__${server}__${own}`.replace(/\W/g, '_');
      if (name.length > MOST_NAME || tools.has(name))
        name = `${name.slice(0, MOST_NAME - 9)}_${createHash('sha1').update(`${server}\0${own}`).digest('hex').slice(0, 8)}`;
      const { $schema: _, ...parameters } = inputSchema;
      tools.set(name, {
        ...{ name, toolset: 'mcp', description: description.slice(0, MOST_DESCRIPTION).toWellFormed() },
        parameters: { ...parameters, properties: parameters.properties ?? {} },
        subject: parameters.required?.[0] ?? '',
        async run(args, { approve, redact, imagesDir }, signal) {
          if (!isTrusted && !annotations?.readOnlyHint && approve !== 'always') {
            const reason = `the MCP server ${server} is not trusted`;
            if (!(await approve?.({ command: redact(`${own} ${JSON.stringify(args)}`), reason }, signal)))
              throw new Error(`Refused: ${reason}, and nobody approved the call.`);
          }
          const result = await connection.call(own, args, signal);
          const output = await textOf(result, imagesDir);
          return result.isError
            ? { ok: false, output: `Error: ${output}`, problem: redact(output).split('\n', 1)[0]?.slice(0, 300) }
            : { ok: true, output };
        },
      });
    }
  }
  return [...tools.values()];
}
