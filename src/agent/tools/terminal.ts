import { stripVTControlCharacters } from 'node:util';
import * as z from 'zod/mini';
import { runShell, type ShellResult } from '../../process/shell.js';
import { dangerOf } from '../guard/danger.js';
import { OutputBuffer } from './clip.js';
import { defineTool, described, type Tool, type Workspace } from './tool.js';

const MAX_TIMEOUT_SECONDS = 3600;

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
  async run({ command, timeout = 0 }, workspace, signal) {
    const approved = await requireApproval(command, workspace, signal);
    const longest = Math.max(MAX_TIMEOUT_SECONDS, workspace.timeoutSeconds);
    const seconds = timeout > 0 ? Math.min(timeout, longest) : workspace.timeoutSeconds;
    const buffer = new OutputBuffer();
    const result = await runShell(command, {
      cwd: workspace.cwd,
      env: workspace.env,
      within: await workspace.confinement?.(approved),
      timeoutMs: seconds * 1000,
      signal,
      onOutput: (text) => buffer.add(text),
    });
    const printed = buffer.text((text) => workspace.redact(stripVTControlCharacters(text))).trimEnd();
    const end = ending(result, seconds);
    const output = `${printed}${printed ? '\n' : ''}[${end}]`;
    if (result.end !== 'exited') return { ok: false, output, problem: end };
    return { ok: result.exitCode === 0, output, exitCode: result.exitCode };
  },
});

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
async function requireApproval(command: string, workspace: Workspace, signal: AbortSignal): Promise<boolean> {
  const { approve, redact } = workspace;
  if (approve === 'always') return false;
  const reason = dangerOf(command, workspace);
  if (!reason) return false;
  if (!approve) {
    throw new Error(
      `Refused: ${reason}. That needs approval, and there is no terminal to ask at (--yolo allows it).\n` +
        'No part of the command was run. Do without it, or tell the user what is left to do.',
    );
  }
  const approved = await new Promise<boolean>((resolve, reject) => {
    const withdraw = (): void => resolve(false);
    signal.addEventListener('abort', withdraw);
    Promise.resolve()
      .then(() => approve({ command: redact(command), reason: redact(reason) }, signal))
      .then(resolve, reject)
      .finally(() => signal.removeEventListener('abort', withdraw));
  });
  if (!approved) throw new Error(`Refused: ${reason}. The user did not approve it.\nNo part of the command was run.`);
  return true;
}
