import * as z from 'zod/mini';
import { OutputBuffer } from './clip.js';
import { defineTool, type Tool } from './tool.js';

export const executeCode: Tool = defineTool({
  name: 'execute_code',
  toolset: 'code_execution',
  description:
    'Runs JavaScript that calls your other tools, to do many steps in one. `await tools.NAME(args)` gives {ok, output}, or throws. ' +
    "There a file or a command's output is whole and bare, with no line numbers. " +
    'You see only what it prints with console.log. It has no modules, files or network of its own.',
  schema: z.object({ code: z.string().check(z.minLength(1)) }),
  subject: 'code',
  async run({ code }, { nested, redact }, signal) {
    const [{ runScript }, buffer] = [await import('../script.js'), new OutputBuffer()];
    const names = (nested?.names ?? []).filter((name) => name !== executeCode.name);
    const call = async (name: string, args: string): Promise<string> => {
      if (!nested || !names.includes(name)) throw new Error(`A script has no tool ${name}.`);
      const { ok, output, exitCode } = await nested.call(name, args);
      // A script that looked no further would take the error for the text that it asked for.
      return JSON.stringify(ok || exitCode !== undefined ? { ok, output } : { error: output.replace(/^Error: /, '') });
    };
    const problem = await runScript(code, names, { call, log: (line) => buffer.add(`${line}\n`) }, signal);
    const printed = buffer.text(redact).trimEnd();
    if (!problem) return printed || '[It printed nothing.]';
    return {
      ok: false,
      output: `${printed}${printed && '\n'}Error: ${problem}`,
      problem: redact(problem).slice(0, 300),
    };
  },
});
