/** `hermes exec` and `hermes open`, which lend the terminal to a program in a lane's tree. */

import { type ExecOptions, type ExecResult, execInAllLanes, execInLane, openInEditor } from '../../api/exec.js';
import { HermesError } from '../../base/errors.js';
import { count, printableLine } from '../../base/text.js';
import { complain, paint, printJson, printLines, say } from '../../print/output.js';
import { type CommonFlags, workspaceOptions } from '../flags.js';
import { watchInterrupts } from '../interrupt.js';

export async function exec(
  names: readonly string[],
  command: string[] | undefined,
  flags: CommonFlags & { all?: boolean },
): Promise<void> {
  const hint = 'Use `hermes exec LANE -- COMMAND`, or `hermes exec --all -- COMMAND`.';
  if (!command?.[0]) throw new HermesError('usage', 'There is no command after --.', { hint });
  if (names.length !== (flags.all ? 0 : 1)) throw new HermesError('usage', 'Name one lane, or pass --all.', { hint });
  const [name] = names;
  if (name === undefined) return execEverywhere(command, flags);
  report(await execInLane(name, { ...attached(flags), command }), flags);
}

export async function open(name: string, flags: CommonFlags): Promise<void> {
  report(await openInEditor(name, attached(flags)), flags);
}

/** Once the program runs, it alone decides what a signal means. */
function attached(flags: CommonFlags): Omit<ExecOptions, 'command'> {
  const { signal, passTo } = watchInterrupts();
  return { ...workspaceOptions(flags, signal), signal, stdoutToStderr: flags.json, onSpawn: passTo };
}

function report(result: ExecResult, { json }: CommonFlags): void {
  if (result.error) complain('error', result.error);
  if (json) printJson(result);
  process.exitCode = result.exit_code;
}

async function execEverywhere(command: string[], flags: CommonFlags): Promise<void> {
  const { signal } = watchInterrupts();
  const { lanes } = await execInAllLanes({
    ...workspaceOptions(flags, signal),
    ...{ command, signal, stdoutToStderr: flags.json },
    onLane: ({ name }) => (flags.json ? say(`== ${name}`) : printLines([paint('bold', `== ${printableLine(name)}`)])),
  });
  if (flags.json) printJson({ lanes });
  signal.throwIfAborted();
  if (lanes.length === 0) say('No lane has a tree here.');
  const failed = lanes.filter(({ exit_code }) => exit_code !== 0);
  if (failed.length === 0) return;
  for (const { name, error } of failed) if (error) complain('error', `${name}: ${error}`);
  const codes = failed.map(({ name, exit_code }) => `${name} (exit ${exit_code})`).join(', ');
  throw new HermesError('failed', `It failed in ${failed.length} of ${count(lanes.length, 'tree')}: ${codes}.`);
}
