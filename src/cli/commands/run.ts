import { type AgentFlags, isOn } from '../../agent/flags.js';
import type { TurnResult } from '../../agent/options.js';
import { agentProgress, describeSpending } from '../../agent/progress.js';
import { parseToolsets } from '../../agent/toolsets.js';
import { HermesError } from '../../base/errors.js';
import type { Launch } from '../../conversation/open-session.js';
import { complain, printJson, printValue, say, writeError } from '../../print/output.js';
import { currentTerminal } from '../../session/find.js';
import { growthNotice } from '../../sweep/usage.js';
import type { Workspace } from '../../worktree/workspace.js';
import { askToRun, canAsk } from '../ask.js';
import { startLeaving, startRefill, startSweep } from '../background.js';
import { type CommonFlags, workspaceOptions } from '../flags.js';
import { Interrupted, watchInterrupts } from '../interrupt.js';
import { readPromptFile } from '../prompt-file.js';
import { thisProgram } from '../this-program.js';

interface RunFlags extends CommonFlags, Omit<AgentFlags, 'toolsets'> {
  worktree?: boolean;
  name?: string;
  base?: string;
  branch?: string;
  sparse?: string[];
  carry?: boolean;
  checkpoints?: boolean;
  prompt?: string;
  query?: string;
  queryFile?: string;
  toolsets?: string;
  verbose?: boolean;
  resume?: string;
  continue?: string | true;
  createIfMissing?: boolean;
  in?: string;
  agent?: string;
  tui?: boolean;
  image?: string[];
  trajectories?: string;
  quiet?: boolean;
  compact?: boolean;
  restoreCwd?: boolean;
}

const AGENT_FLAGS = [
  'provider',
  'model',
  'baseUrl',
  'api',
  'apiKey',
  'reasoning',
  'maxTurns',
  'toolsets',
  'skills',
  'ignoreRules',
  'ignoreUserConfig',
  'safeMode',
  'yolo',
  'resume',
  'continue',
  'createIfMissing',
  'in',
  'tui',
  'image',
  'trajectories',
  'passSessionId',
  'runBudgetSeconds',
] as const;

export async function run(flags: RunFlags, hosted: string[] | undefined): Promise<void> {
  let created: Workspace | undefined;
  let noticed = false;
  const noteGrowth = (): void => {
    const notice = created && !noticed ? growthNotice(created.repo) : undefined;
    if (notice) say(notice);
    noticed ||= notice !== undefined;
  };
  const onCreated = async (workspace: Workspace): Promise<void> => {
    created = workspace;
    await startSweep(workspace);
    await startRefill(workspace);
    noteGrowth();
  };
  // A script may count on the tree being gone.
  const launch = { onCreated, leaveLater: canAsk() && !flags.json ? startLeaving : undefined };
  const { agent = 'hermes' } = flags;
  if (agent.toLowerCase() !== 'hermes')
    process.exitCode = await runOtherAgent({ ...flags, agent }, hosted ?? [], launch);
  else process.exitCode = hosted ? await runHosted(flags, hosted, launch) : await runAgent(flags, launch);
  // The sweep may have measured the trees by now.
  noteGrowth();
}

function refuseBuiltInFlags(flags: RunFlags): void {
  const stray = AGENT_FLAGS.find((name) => flags[name] !== undefined);
  if (stray) {
    const flag = `--${stray.replace('Seconds', '').replace(/[A-Z]/g, '-$&').toLowerCase()}`;
    throw new HermesError('usage', `${flag} is for the built-in agent. Put another program's own flags after --.`);
  }
  if (flags.worktree === false) throw new HermesError('usage', 'Another program always runs in a new tree.');
}

async function promptOf(flags: RunFlags): Promise<string | undefined> {
  if ([flags.prompt, flags.query, flags.queryFile].filter((one) => one !== undefined).length > 1) {
    throw new HermesError('usage', 'Give one prompt: -z, -q or --query-file.');
  }
  const given = flags.prompt ?? flags.query ?? (flags.queryFile && (await readPromptFile(flags.queryFile)));
  if (given !== undefined || (canAsk() && !flags.json)) return given;
  throw new HermesError('usage', 'There is no prompt.', {
    hint: 'Give one with -z "…" or --query-file FILE, or a program to run after --.',
  });
}

/** Returns the exit code. */
function reportTurn(result: TurnResult, json: boolean | undefined, quiet = false): number {
  if (json) printJson(result);
  else if (!quiet) for (const line of describeSpending(result.usage)) say(line);
  if (result.status === 'interrupted') throw new Interrupted();
  if (result.error) complain('error', result.error);
  if (result.answer && !json) printValue(result.answer);
  if (result.status === 'done') return 0;
  return result.status === 'empty' || result.steps === 0 ? 1 : 2;
}

async function runOtherAgent(
  { agent, model, yolo, ...flags }: RunFlags & { agent: string },
  extra: string[],
  launch: Launch,
): Promise<number> {
  refuseBuiltInFlags(flags);
  const [prompt, api] = [await promptOf(flags), await import('../../task/external.js')];
  if (prompt === undefined)
    return runHosted(
      flags,
      await api.interactiveCommand({ profile: flags.profile, agent, model, yolo, extra }),
      launch,
    );
  const { signal } = watchInterrupts();
  const verbose = flags.verbose ?? false;
  const listeners = {
    onEvent: agentProgress({ verbose, write: writeError }),
    onOutput: (line: string) => verbose && say(line),
    approve: canAsk() ? askToRun : undefined,
  };
  const task = {
    ...flags,
    ...workspaceOptions(flags, signal),
    ...listeners,
    agent,
    model,
    yolo,
    extra,
    prompt,
    signal,
  };
  return reportTurn(await api.launchExternal(task, launch), flags.json);
}

async function runHosted(flags: RunFlags, command: string[], launch: Launch): Promise<number> {
  if ((flags.prompt ?? flags.query ?? flags.queryFile) !== undefined) {
    throw new HermesError('usage', 'Give a prompt or a command after --, not both.');
  }
  refuseBuiltInFlags(flags);
  const { signal, passTo } = watchInterrupts();
  const atTerminal = process.stdin.isTTY === true;
  const { launchCommand } = await import('../../api/run.js');
  const result = await launchCommand(
    {
      ...workspaceOptions(flags, signal),
      name: flags.name,
      base: flags.base,
      branch: flags.branch,
      sparse: flags.sparse,
      carry: flags.carry,
      command,
      signal,
      stdoutToStderr: flags.json,
      // What a person started by hand, such as an editor or tmux, may hold unsaved work.
      spareLeftovers: atTerminal,
      onSpawn: passTo,
    },
    { ...launch, cli: thisProgram().cli },
  );
  if (result.error) complain('error', result.error);
  if (flags.json) printJson(result);
  return result.exit_code;
}

async function runAgent(flags: RunFlags, launch: Launch): Promise<number> {
  const toolsets = flags.toolsets === undefined ? undefined : parseToolsets(flags.toolsets);
  const given = await promptOf(flags);
  const interrupts = watchInterrupts();
  const { signal } = interrupts;
  const resume = flags.continue === true ? 'latest' : (flags.continue ?? flags.resume);
  if (flags.restoreCwd === false && resume === undefined)
    throw new HermesError('usage', '--no-restore-cwd needs -c or --resume.');
  if (flags.trajectories && given === undefined)
    throw new HermesError('usage', '--trajectories needs a prompt.', {
      hint: 'Afterwards, use `hermes sessions export --format sharegpt`.',
    });
  const options = {
    ...flags,
    ...workspaceOptions(flags, signal),
    resume,
    // A session that is resumed keeps its own.
    yolo: flags.yolo ?? (resume === undefined ? isOn('HERMES_YOLO_MODE') : undefined),
    images: flags.image,
    dir: flags.in,
    toolsets,
    signal,
    onEvent: flags.quiet ? undefined : agentProgress({ verbose: flags.verbose ?? false, write: writeError }),
    approve: canAsk() ? askToRun : undefined,
  };
  const from = { ...launch, terminal: currentTerminal() };
  if (given === undefined)
    return (await import('../../tui/chat/converse.js')).converse(options, from, {
      ...interrupts,
      program: thisProgram(),
    });
  const isCommand = !flags.queryFile && /^\s*\/[^\s/]+(\s|$)/.test(given);
  const prompt = isCommand
    ? await (await import('../../tui/slash/headless.js')).runHeadless(given, options, from)
    : given;
  if (typeof prompt === 'number') return prompt;
  const { launchTask } = await import('../../api/run.js');
  const result = await launchTask({ ...options, prompt }, { ...from, version: thisProgram().version });
  return reportTurn(result, flags.json, flags.quiet);
}
