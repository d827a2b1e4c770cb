import { stripVTControlCharacters } from 'node:util';
import { shellEnvironment } from '../agent/shell-environment.js';
import { clip, OutputBuffer } from '../agent/tools/clip.js';
import { HermesError } from '../base/errors.js';
import { MINUTE_MS } from '../base/text.js';
import type { Location } from '../git/registrations.js';
import { childEnvironment } from '../process/environment.js';
import type { Redact } from '../process/secrets.js';
import { describeEnd, runShell } from '../process/shell.js';
import { hookOf, mayRun, TIMEOUT_MINUTES } from '../worktree/hooks.js';
import type { Workspace } from '../worktree/workspace.js';
import type { CheckResult } from './board/record.js';
import { confinementOf } from './sandbox.js';

export interface Checking {
  env: Record<string, string>;
  redact: Redact;
  signal?: AbortSignal;
  onOutput?(text: string): void;
}

const KEPT_OUTPUT = 8000;

/** A check runs an agent's code, so it gets no more than the agent's shell does. Stops at the first that fails. */
export async function runChecks(
  workspace: Workspace,
  tree: Pick<Location, 'path' | 'adminDir'>,
  commands: readonly string[],
  { env, redact, signal, onOutput }: Checking,
): Promise<CheckResult | undefined> {
  let last: CheckResult | undefined;
  for (const command of commands) {
    const buffer = new OutputBuffer();
    onOutput?.(`$ ${command}\n`);
    const result = await runShell(command, {
      cwd: tree.path,
      env: shellEnvironment(
        '',
        workspace.settings.terminal.envPassthrough,
        { ...env, PWD: tree.path },
        childEnvironment(),
      ),
      within: await confinementOf(workspace, tree),
      timeoutMs: TIMEOUT_MINUTES.check * MINUTE_MS,
      signal,
      onOutput(text) {
        buffer.add(text);
        onOutput?.(text);
      },
    });
    signal?.throwIfAborted();
    const exit_code = result.end === 'exited' ? result.exitCode : null;
    const printed = buffer.text((text) => redact(stripVTControlCharacters(text))).trimEnd();
    const output = clip(exit_code === null ? `${printed}\n[It ${describeEnd(result)}.]` : printed, KEPT_OUTPUT);
    last = { command: redact(command), passed: exit_code === 0, exit_code, output };
    if (!last.passed) break;
  }
  return last;
}

/** The `check` of `.hermes/worktrees.yaml`. To pass over one that is not approved would call unchecked work green. */
export async function repositoryCheck(workspace: Workspace): Promise<string[]> {
  const hook = await hookOf(workspace, 'check', workspace.repo.root);
  if (hook.commands.length === 0 || (await mayRun({ ...workspace, tell() {} }, hook))) return hook.commands;
  throw new HermesError(
    'config',
    `The repository's check is not approved: ${hook.commands.join('; ')}. Nothing was changed.`,
    {
      hint: 'Run `hermes worktree approve`, or pass --accept-hooks or --check CMD.',
    },
  );
}
