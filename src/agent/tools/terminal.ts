import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { stripVTControlCharacters } from 'node:util';
import * as z from 'zod/mini';
import type { ShellResult } from '../../process/shell.js';
import { dangerOf } from '../guard/danger.js';
import { MAX_SCRIPT_CHARS, OutputBuffer } from './clip.js';
import { defineTool, described, type Tool, type ToolContext, type ToolResult } from './tool.js';

const MAX_TIMEOUT_SECONDS = 3600;
const GRACE_MS = 300;

export const terminal: Tool = defineTool({
  name: 'terminal',
  toolset: 'terminal',
  description:
    'Runs a Bash command and returns its output and exit code. Each call is a new shell in the working directory, ' +
    'with no input and no terminal. Long output keeps only its start and end. Start a server with & and send its ' +
    'output to a file.',
  schema: z.object({
    command: z.string().check(z.minLength(1)),
    timeout: described(z.optional(z.number()), 'Seconds until the command is killed.'),
  }),
  subject: 'command',
  async run({ command, timeout = 0 }, context, signal) {
    const { inbox, onBackground } = context;
    const bell = inbox?.bell;
    const approved = await requireApproval(command, context, bell ? AbortSignal.any([signal, bell]) : signal);
    const longest = Math.max(MAX_TIMEOUT_SECONDS, context.timeoutSeconds);
    const seconds = timeout > 0 ? Math.min(timeout, longest) : context.timeoutSeconds;
    const own = new AbortController();
    const running = execute(command, { seconds, approved }, context, AbortSignal.any([signal, own.signal]));
    if (!bell || !onBackground || context.isForScript) return running;
    const settled = new AbortController();
    const rung = bell.aborted ? undefined : once(bell, 'abort', { signal: settled.signal });
    // A command that is about to end is better waited for.
    const gaveWay = Promise.resolve(rung).then(() => sleep(GRACE_MS, undefined, { signal: settled.signal }));
    const result = await Promise.race([running, gaveWay]).finally(() => settled.abort());
    if (result) return result;
    onBackground(command, running, () => own.abort());
    return {
      ok: true,
      output:
        'It is still running, in the background, since the user has sent a message. You will be told when it ends.',
      problem: 'moved to the background',
    };
  },
});

async function execute(
  command: string,
  { seconds, approved }: { seconds: number; approved: boolean },
  context: ToolContext,
  signal: AbortSignal,
): Promise<ToolResult> {
  const buffer = new OutputBuffer(context.isForScript ? MAX_SCRIPT_CHARS : undefined);
  // Outside the sandbox it would find the user's stash in place of its own.
  const shell = await context.shell(approved && !/\bstash\b/.test(command), signal);
  const result = await shell.run(command, {
    cwd: context.cwd,
    env: context.env,
    timeoutMs: seconds * 1000,
    signal,
    onOutput: (text) => buffer.add(text),
  });
  const whole = buffer.text((text) => context.redact(stripVTControlCharacters(text)));
  const [printed, end] = [whole.trimEnd(), ending(result, seconds)];
  const output = `${printed}${printed ? '\n' : ''}[${end}]`;
  if (result.end !== 'exited') return { ok: false, output, problem: end };
  return { ok: result.exitCode === 0, output: context.isForScript ? whole : output, exitCode: result.exitCode };
}

function ending(result: ShellResult, seconds: number): string {
  switch (result.end) {
    case 'exited':
      return `exit code ${result.exitCode}`;
    case 'killed':
      return `killed by ${result.signal}`;
    case 'timed-out':
      return `timed out after ${seconds} s, and was killed`;
    case 'interrupted':
      return 'interrupted, and was killed';
  }
}

/** Returns whether a person was asked. */
async function requireApproval(command: string, context: ToolContext, signal: AbortSignal): Promise<boolean> {
  const { approve, redact } = context;
  if (approve === 'always') return false;
  const reason = dangerOf(command, { ...context, hasOwnStash: (await context.shell(false, signal)).hasOwnStash });
  if (!reason) return false;
  if (!approve) {
    throw new Error(
      `Refused: ${reason}. That needs approval, and there is no terminal to ask at (--yolo allows it).\n` +
        'No part of the command was run. Do without it, or tell the user what is left to do.',
    );
  }
  const approved =
    !signal.aborted &&
    (await new Promise<boolean>((resolve, reject) => {
      const withdraw = (): void => resolve(false);
      signal.addEventListener('abort', withdraw);
      Promise.resolve()
        .then(() => approve({ command: redact(command), reason: redact(reason) }, signal))
        .then(resolve, reject)
        .finally(() => signal.removeEventListener('abort', withdraw));
    }));
  if (!approved) throw new Error(`Refused: ${reason}. The user did not approve it.\nNo part of the command was run.`);
  return true;
}
