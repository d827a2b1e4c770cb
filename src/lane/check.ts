/** Runs a lane's check, the commands that decide whether its work is good. */
import { stripVTControlCharacters } from 'node:util';
import { shellEnvironment } from '../agent/shell-environment.js';
import { clip, OutputBuffer } from '../agent/tools/clip.js';
import { HermesError } from '../base/errors.js';
import { firstFew, MINUTE_MS } from '../base/text.js';
import type { Location } from '../git/registrations.js';
import { repairShared } from '../lifecycle/prepare.js';
import { treeShell } from '../lifecycle/tree-shell.js';
import type { Redact } from '../process/secrets.js';
import { describeEnd } from '../process/shell.js';
import { isolate } from '../worktree/dependencies/isolate-tree.js';
import { inheritedIn } from '../worktree/environment.js';
import { hookOf, mayRun, TIMEOUT_MINUTES } from '../worktree/hooks.js';
import type { Workspace } from '../worktree/workspace.js';
import type { CheckResult } from './record.js';

export interface Checking {
  env: Record<string, string>;
  redact: Redact;
  signal?: AbortSignal;
  onOutput?(text: string): void;
}

const KEPT_OUTPUT = 8000;

const MAX_RUNS = 3;

/** Checks the tree's own code, on sound dependencies: a run during which a shared file was written to does not count. */
export async function runChecks(
  workspace: Workspace,
  tree: Pick<Location, 'path' | 'adminDir'>,
  commands: readonly string[],
  checking: Checking,
): Promise<CheckResult | undefined> {
  const repair = async (onlyKnown = false): Promise<boolean> => {
    const repaired = await repairShared(workspace, tree, onlyKnown);
    if (repaired.length > 0)
      workspace.tell('warning', `Put back ${firstFew(repaired)}, which trees share and one had written to.`);
    return repaired.length > 0;
  };
  try {
    await isolate(workspace, tree);
    // Damage that nobody has found yet is found after the run, which then does not count.
    await repair(true);
    for (let run = 1; run <= MAX_RUNS; run++) {
      const result = await runCommands(workspace, tree, commands, checking);
      if (!(await repair())) return result;
    }
    throw new HermesError('failed', 'Shared dependencies were written to during each run.', {
      hint: 'Set `dependencies: copy` in .hermes/worktrees.yaml.',
    });
  } catch (error) {
    if (!(error instanceof HermesError && error.code === 'failed') || checking.signal?.aborted) throw error;
    const output = checking.redact(`${error.message} ${error.hint ?? ''}`.trimEnd());
    checking.onOutput?.(`${output}\n`);
    return { command: checking.redact(commands[0] ?? ''), passed: false, exit_code: null, output };
  }
}

/** A check runs an agent's code, so it gets no more than the agent's shell does. Stops at the first that fails. */
export async function runCommands(
  workspace: Workspace,
  tree: Pick<Location, 'path' | 'adminDir'>,
  commands: readonly string[],
  { env, redact, signal, onOutput }: Checking,
): Promise<CheckResult | undefined> {
  let last: CheckResult | undefined;
  for (const command of commands) {
    const buffer = new OutputBuffer();
    onOutput?.(`$ ${command}\n`);
    const shell = await treeShell(workspace, tree, 'check', signal);
    const result = await shell.run(command, {
      cwd: tree.path,
      env: shellEnvironment(
        '',
        workspace.settings.terminal.envPassthrough,
        { ...env, PWD: tree.path },
        inheritedIn(workspace.repo, tree),
      ),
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
