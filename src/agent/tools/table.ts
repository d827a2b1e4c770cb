import { messageOf } from '../../base/errors.js';
import { parseObject, type ToolCall } from '../messages.js';
import type { Toolset } from '../toolsets.js';
import { browser } from './browser.js';
import { clarify } from './clarify.js';
import { clip, MAX_RESULT_CHARS, MAX_SCRIPT_CHARS } from './clip.js';
import { delegate } from './delegate.js';
import { executeCode } from './execute-code.js';
import { memory } from './memory.js';
import { patch } from './patch.js';
import { readFile } from './read-file.js';
import { searchFiles } from './search-files.js';
import { sendMessage } from './send-message.js';
import { sessionSearch } from './session-search.js';
import { skillManage, skillsList, skillView } from './skills.js';
import { terminal } from './terminal.js';
import type { Tool, ToolContext, ToolResult } from './tool.js';
import { webExtract, webSearch } from './web.js';
import { writeFile } from './write-file.js';

const TOOLS: readonly Tool[] = [
  terminal,
  readFile,
  writeFile,
  patch,
  searchFiles,
  sessionSearch,
  delegate,
  clarify,
  skillView,
  memory,
  sendMessage,
  skillsList,
  skillManage,
  executeCode,
  webSearch,
  webExtract,
  browser,
];

/** With a `context`, only those that can work in it. */
export function toolsOf(toolsets: readonly Toolset[], context?: ToolContext): Tool[] {
  return TOOLS.filter(({ toolset, needs }) => toolsets.includes(toolset) && (!needs || !context || context[needs]));
}

interface PreparedCall {
  subject: string;
  /** Words of the call that may be paths. */
  paths: string[];
  /** Never throws. Its output is redacted and bounded. */
  run(context: ToolContext, signal: AbortSignal): Promise<ToolResult>;
}

export function prepareCall(tools: readonly Tool[], call: ToolCall): PreparedCall {
  const tool = tools.find(({ name }) => name === call.name);
  const args = parseObject(call.arguments.trim() || '{}');
  const subject = tool && args?.[tool.subject];
  return {
    subject: [tool?.showsAction && args?.action, subject].filter((part) => typeof part === 'string').join(' '),
    paths: [
      args?.path,
      ...(typeof args?.command === 'string' ? args.command.slice(0, 2000).split(/[\s"';&|<>()=]+/) : []),
    ].filter((word): word is string => typeof word === 'string' && /^[^-\0][^\0]*$/.test(word)),
    async run(context, signal) {
      // The slack is for a tool's own notes around output that it has already cut.
      const finished = (text: string): string =>
        clip(context.redact(text), (tool?.mostChars ?? MAX_RESULT_CHARS) + 1000);
      try {
        if (!tool) {
          const names = tools.map(({ name }) => name).join(', ') || 'none';
          throw new Error(`There is no tool named "${call.name}". Your tools: ${names}.`);
        }
        if (!args) {
          throw new Error(
            'The arguments are not a valid JSON object, so nothing was run. If they were cut off, send less at once.',
          );
        }
        signal.throwIfAborted();
        const result = await tool.run(args, context, signal);
        if (!context.isForScript) return { ...result, output: finished(result.output) };
        if (result.output.length > MAX_SCRIPT_CHARS)
          throw new Error(`A script takes results of up to ${MAX_SCRIPT_CHARS} characters.`);
        return { ...result, output: context.redact(result.output) };
      } catch (error) {
        const message = finished(signal.aborted ? 'The turn was interrupted.' : messageOf(error));
        return { ok: false, output: `Error: ${message}`, problem: message.split('\n')[0] };
      }
    },
  };
}
