import type { TurnResult } from '../../agent/agent.js';
import type { ModelOptions } from '../../agent/model-config.js';
import { parseToolsets } from '../../agent/toolsets.js';
import { type Launch, launchCommand, launchTask } from '../../api/run.js';
import { HermesError } from '../../base/errors.js';
import { printable } from '../../base/text.js';
import { growthNotice } from '../../sweep/background.js';
import type { Workspace } from '../../worktree/workspace.js';
import { agentProgress } from '../agent-progress.js';
import { askPrompt, canAsk, confirm } from '../ask.js';
import { startRefill, startSweep } from '../background.js';
import { type CommonFlags, workspaceOptions } from '../flags.js';
import { INTERRUPTED, Interrupted, watchInterrupts } from '../interrupt.js';
import { complain, printJson, printValue, say, writeError } from '../output.js';
import { readPromptFile } from '../prompt-file.js';

interface RunFlags extends CommonFlags, ModelOptions {
  worktree?: boolean;
  name?: string;
  base?: string;
  sparse?: string[];
  prompt?: string;
  query?: string;
  queryFile?: string;
  maxTurns?: number;
  toolsets?: string;
  yolo?: boolean;
  verbose?: boolean;
}

const AGENT_FLAGS = ['provider', 'model', 'baseUrl', 'apiKey', 'reasoning', 'maxTurns', 'toolsets', 'yolo'] as const;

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
  process.exitCode = hosted ? await runHosted(flags, hosted, { onCreated }) : await runAgent(flags, { onCreated });
  // The sweep may have measured the trees by now.
  noteGrowth();
}

async function runHosted(flags: RunFlags, command: string[], launch: Launch): Promise<number> {
  if ((flags.prompt ?? flags.query ?? flags.queryFile) !== undefined) {
    throw new HermesError('usage', 'Give a prompt or a command after --, not both.');
  }
  const stray = AGENT_FLAGS.find((name) => flags[name] !== undefined);
  if (stray) {
    const flag = `--${stray.replace(/[A-Z]/, '-$&').toLowerCase()}`;
    throw new HermesError('usage', `${flag} is for the built-in agent. Put a command's own flags after its name.`);
  }
  if (flags.worktree === false) throw new HermesError('usage', 'A command after -- always runs in a new tree.');
  const { signal, divert } = watchInterrupts();
  const atTerminal = process.stdin.isTTY === true;
  const result = await launchCommand(
    {
      ...workspaceOptions(flags, signal),
      name: flags.name,
      base: flags.base,
      sparse: flags.sparse,
      command,
      signal,
      stdoutToStderr: flags.json,
      // What a person started by hand, such as an editor or tmux, may hold unsaved work.
      spareLeftovers: atTerminal,
      // The terminal sends its keys' signals to the command itself.
      onSpawn: (kill) => divert((name) => (atTerminal && /SIGINT|SIGQUIT/.test(name) ? undefined : kill(name))),
    },
    launch,
  );
  if (result.error) complain('error', result.error);
  if (flags.json) printJson(result);
  return result.exit_code;
}

async function runAgent(flags: RunFlags, launch: Launch): Promise<number> {
  if ([flags.prompt, flags.query, flags.queryFile].filter((one) => one !== undefined).length > 1) {
    throw new HermesError('usage', 'Give one prompt: -z, -q or --query-file.');
  }
  const toolsets = flags.toolsets === undefined ? undefined : parseToolsets(flags.toolsets);
  const given = flags.prompt ?? flags.query ?? (flags.queryFile && (await readPromptFile(flags.queryFile)));
  if (given === undefined && (!canAsk() || flags.json)) {
    throw new HermesError('usage', 'There is no prompt.', {
      hint: 'Give one with -z "…" or --query-file FILE, or a program to run after --.',
    });
  }
  const { signal } = watchInterrupts();
  const history: string[] = [];
  const ask = (): Promise<string | undefined> => askPrompt(history, signal);
  if (given === undefined) say('Type a prompt and press Enter. Ctrl+D ends the session.');
  const prompt = given ?? (await ask());
  if (prompt === undefined) return signal.aborted ? INTERRUPTED : 0;

  let shown: TurnResult | undefined;
  const showAndAsk = (turn: TurnResult): Promise<string | undefined> => {
    shown = turn;
    showTurn(turn);
    return ask();
  };
  const result = await launchTask(
    {
      ...flags,
      ...workspaceOptions(flags, signal),
      prompt,
      toolsets,
      signal,
      nextPrompt: given === undefined ? showAndAsk : undefined,
      onEvent: agentProgress({ verbose: flags.verbose ?? false, write: writeError }),
      approve: canAsk()
        ? ({ command, reason }, stop) => confirm(printable(`\n    ${command}\n${reason}\nRun it?`), stop)
        : undefined,
    },
    launch,
  );
  if (flags.json) printJson(result);
  if (result.status === 'interrupted' || (given === undefined && signal.aborted)) throw new Interrupted();
  if (!shown) showTurn(flags.json ? { ...result, answer: '' } : result);
  if (result.status === 'done') return 0;
  return result.status === 'empty' || result.steps === 0 ? 1 : 2;
}

function showTurn({ answer, error }: TurnResult): void {
  if (error) complain('error', error);
  if (answer) printValue(answer);
}
