/** The built-in agent's loop: it asks the model, runs the tools that it calls, and goes on until it answers. */
import { HermesError, messageOf } from '../base/errors.js';
import { realPath } from '../base/files.js';
import { count } from '../base/text.js';
import { CONTEXT_FILE_CHARS } from '../config/limits.js';
import { childEnvironment, type Environment } from '../process/environment.js';
import { redactAll, redactor, secretsOf } from '../process/secrets.js';
import { bareShell } from '../process/shell.js';
import type { AgentEvent, Delta } from './events.js';
import { asNote, estimateTokens, withEveryResult } from './history.js';
import { addUsage, type Message, noUsage, type ToolCall, type Usage } from './messages.js';
import type { Reply } from './model/client.js';
import { oneLine } from './model/failure.js';
import { Models } from './model/models.js';
import { RETRY_POLICY, type RetryPolicy } from './model/retry.js';
import type { ModelConfig } from './model-config.js';
import { keysOf } from './model-config.js';
import { type Additions, systemPrompt } from './prompt.js';
import { Rules } from './rules.js';
import { shellEnvironment } from './shell-environment.js';
import { prepareCall, toolsOf } from './tools/table.js';
import type { Approve, Tool, ToolContext } from './tools/tool.js';
import { TOOLSETS, type Toolset } from './toolsets.js';

export interface AgentOptions {
  /** The folder that file tools may write in. */
  dir: string;
  /** Where commands start and relative paths begin. Defaults to `dir`. */
  cwd?: string;
  model: ModelConfig;
  /** The most model replies in one `send`. Defaults to 90. */
  maxTurns?: number;
  toolsets?: readonly Toolset[];
  /** Extra variables for its shell. */
  env?: Record<string, string>;
  /** Secret-looking variables that its shell gets anyway. */
  envPassthrough?: readonly string[];
  /** Further values to redact. */
  secrets?: readonly string[];
  terminalTimeoutSeconds?: number;
  /** Facts for the system prompt, such as the branch. */
  notes?: string;
  /** Runs dangerous commands without asking. */
  yolo?: boolean;
  /** Asks the user about a dangerous command. Without it, such a command is refused. */
  approve?: Approve;
  /** If this throws, the turn ends as `failed` and runs nothing more. */
  onEvent?: (event: AgentEvent) => void;
  retry?: Partial<RetryPolicy>;
}

export interface TurnResult {
  status: 'done' | 'empty' | 'max-turns' | 'failed' | 'interrupted';
  /** Empty unless the status is `done`. */
  answer: string;
  error?: string;
  /** Model replies completed. */
  steps: number;
  usage: Usage;
}

export interface Agent {
  /** Runs one turn. Call it again to continue the conversation. Model and tool failures are results, not errors. */
  send(prompt: string, options?: { signal?: AbortSignal }): Promise<TurnResult>;
}

/** What a stored session adds to an agent. */
export interface SessionParts
  extends Pick<
    Partial<ToolContext>,
    | 'searchSessions'
    | 'delegate'
    | 'shell'
    | 'ask'
    | 'inbox'
    | 'onBackground'
    | 'viewSkill'
    | 'remember'
    | 'sendMessage'
  > {
  /** In place of `yolo`, for a session in which that can change. */
  isYolo?(): boolean;
  /** Not redacted. */
  onDelta?(delta: Delta): void;
  history?: readonly Message[];
  /** The most characters of a context file. 0: none is read. */
  rulesChars?: number;
  warn?(message: string): void;
  /** Gives the system prompt. It may keep one that `build` made earlier. */
  system?(build: (additions: Additions) => string): string;
  /** Asked before each reply. */
  moreTools?(): readonly Tool[];
  /** What the model should read before a message of the user's, such as the skill that it names. */
  noteFor?(text: string): string | undefined;
  /** In place of this process's own. */
  environment?: Environment;
  /** Asked before each reply, with the sizes of the request and, if known, of the context. May give a shorter history. */
  compact?(
    history: Message[],
    size: { tokens: number; context?: number },
    signal: AbortSignal,
  ): Promise<Message[] | undefined>;
}

/** How often in a row a reply that is cut off at the output limit is continued. */
const MOST_CONTINUATIONS = 3;

const CUT_OFF = asNote(
  'Your reply was cut off at the output limit.',
  'No tool call in it was run. Go on from where it stopped, and write anything long in several smaller calls.',
);

export function createAgent(options: AgentOptions): Agent {
  return buildAgent(options, {});
}

export function buildAgent(options: AgentOptions, parts: SessionParts): Agent {
  const { environment = childEnvironment(), searchSessions, delegate, ask, inbox, onBackground } = parts;
  const { viewSkill, remember, sendMessage, rulesChars = CONTEXT_FILE_CHARS } = parts;
  const { model, maxTurns = 90 } = options;
  const redact = redactor([...keysOf(model), ...secretsOf(environment), ...(options.secrets ?? [])]);
  const workspace: ToolContext = {
    dir: realPath(options.dir),
    cwd: realPath(options.cwd ?? options.dir),
    env: shellEnvironment(model.apiKey, options.envPassthrough ?? [], options.env ?? {}, environment),
    timeoutSeconds: options.terminalTimeoutSeconds ?? 180,
    startedAt: Date.now(),
    get approve() {
      return (parts.isYolo?.() ?? options.yolo) ? 'always' : options.approve;
    },
    redact,
    searchSessions,
    delegate,
    shell: parts.shell ?? (async () => bareShell),
    ask,
    inbox,
    onBackground,
    viewSkill,
    remember,
    sendMessage,
  };
  const lacks = [
    !searchSessions && 'session_search',
    !delegate && 'delegation',
    !ask && 'clarify',
    !viewSkill && 'skills',
    !remember && 'memory',
    !sendMessage && 'messaging',
  ];
  const ownTools = toolsOf((options.toolsets ?? TOOLSETS).filter((name) => !lacks.includes(name)));
  let tools = ownTools;
  const policy = { ...RETRY_POLICY, ...options.retry };
  /** The text of the reply being written. */
  let draft = '';
  const onDelta = (delta: Delta): void => {
    if (delta.kind === 'text') draft += delta.text;
    parts.onDelta?.(delta);
  };
  /** The present turn's. */
  let notify = (_text: string): void => {};
  const models = new Models(model, { redact, silenceMs: policy.silenceMs, onDelta, onNotice: (text) => notify(text) });
  const { dir, cwd } = workspace;
  const rules = rulesChars > 0 ? new Rules(dir, rulesChars, parts.warn) : undefined;
  const build = (additions: Additions): string =>
    redact(systemPrompt({ ...additions, dir, cwd, notes: options.notes, rules: rules?.atStart(cwd) }));
  const system = parts.system?.(build) ?? build({});
  let history = withEveryResult(parts.history ?? []);
  /** What the provider last counted, and how many messages that covered. */
  let counted: { tokens: number; messages: number } | undefined;
  let busy = false;

  async function runTurn(prompt: string, interrupt: AbortSignal | undefined): Promise<TurnResult> {
    const listenerFailed = new AbortController();
    const signal = interrupt ? AbortSignal.any([interrupt, listenerFailed.signal]) : listenerFailed.signal;
    let usage = noUsage();
    let steps = 0;
    /** The text of each reply in a row that was cut off. */
    let cutOff: string[] = [];

    const emit = (event: AgentEvent): void => {
      if (event.type === 'step' || event.type === 'retry') draft = '';
      try {
        options.onEvent?.(redactAll(event, redact));
      } catch (error) {
        listenerFailed.abort(error);
      }
    };
    notify = (text) => emit({ type: 'notice', text });
    const spend = (spent: Usage): void => {
      usage = addUsage(usage, spent);
      emit({ type: 'usage', usage: spent, cost: spent.cost_usd ?? undefined });
    };
    const add = (message: Message): void => {
      history.push(message);
      emit({ type: 'message', message });
    };
    const unanswered = (status: TurnResult['status'], error?: string): TurnResult => {
      return { status, answer: '', ...(error && { error: oneLine(redact(error), 600) }), steps, usage };
    };
    const runTool = async (call: ToolCall): Promise<string> => {
      if (signal.aborted) return 'Not run: the turn was interrupted.';
      if (inbox?.bell.aborted) return 'Not run: the user has sent a message.';
      const { subject, paths, run } = prepareCall(tools, call);
      const identity = { id: call.id, name: call.name, subject };
      const started = performance.now();
      emit({ type: 'tool-start', ...identity });
      const result = await run(workspace, signal);
      emit({ type: 'tool-end', ...identity, ...result, durationMs: Math.round(performance.now() - started) });
      const reached = rules?.reachedBy(paths, cwd, system, history);
      return reached ? `${result.output}\n\n${redact(reached)}` : result.output;
    };

    const hear = (texts: readonly string[] = []): boolean => {
      for (const content of texts.flatMap((text) => [parts.noteFor?.(text) ?? [], text].flat()))
        add({ role: 'user', content });
      return texts.length > 0;
    };
    /** `undefined` if the user broke in. */
    const askModel = async (tokens: number): Promise<Reply | undefined> => {
      const stop = inbox ? AbortSignal.any([signal, inbox.bell]) : signal;
      try {
        return await models.ask({ system, history, tools }, { policy, signal: stop, emit, tokens, spend });
      } catch (error) {
        if (signal.aborted || !stop.aborted) throw error;
        if (draft.trim()) add({ role: 'assistant', content: draft });
        return undefined;
      }
    };

    models.returnToFirst();
    hear([...(inbox?.takeNotes() ?? []), prompt]);
    try {
      while (steps < maxTurns) {
        signal.throwIfAborted();
        hear(inbox && [...inbox.takeNotes(), ...inbox.takeLetters()]);
        tools = [...ownTools, ...(parts.moreTools?.() ?? [])];
        const sizeOf = (): number =>
          counted
            ? counted.tokens + estimateTokens(history.slice(counted.messages))
            : estimateTokens([system, tools, history]);
        const shorter = await parts.compact?.(
          history,
          { tokens: sizeOf(), context: await models.current.context() },
          signal,
        );
        if (shorter) [history, counted] = [shorter, undefined];
        const tokens = sizeOf();
        counted = undefined;
        emit({ type: 'step', step: steps + 1 });
        const reply = await askModel(tokens);
        if (!reply) continue;
        steps += 1;
        add(reply.message);
        const { input_tokens, output_tokens } = reply.usage;
        if (input_tokens > 0) counted = { tokens: input_tokens + output_tokens, messages: history.length };
        if (reply.finish === 'refused')
          return unanswered('failed', "The model refused, or the provider's content filter stopped the reply.");
        if (reply.finish === 'length') {
          if (cutOff.push(reply.message.content) > MOST_CONTINUATIONS)
            return unanswered(
              'failed',
              `The reply was cut off at the model's output limit ${cutOff.length} times in a row.`,
            );
          notify("The reply was cut off at the model's output limit, so it is asked to go on.");
          add({ role: 'user', content: CUT_OFF });
          continue;
        }

        const written = [...cutOff, reply.message.content].join('');
        cutOff = [];
        const calls = reply.message.tool_calls ?? [];
        if (calls.length === 0) {
          if (steps < maxTurns && hear(inbox?.takeLetters())) continue;
          const answer = redact(written);
          if (!reply.message.content.trim()) return unanswered('empty', 'The model gave an empty answer.');
          return { status: 'done', answer, steps, usage };
        }
        // One after another: calls that a model sends together often still depend on their order.
        for (const call of calls) {
          add({ role: 'tool', content: await runTool(call), tool_call_id: call.id, tool_name: call.name });
        }
      }
      signal.throwIfAborted();
      return unanswered('max-turns', `Stopped at the limit of ${count(maxTurns, 'model reply', 'model replies')}.`);
    } catch (error) {
      if (interrupt?.aborted) return unanswered('interrupted');
      return unanswered('failed', messageOf(signal.aborted ? signal.reason : error));
    }
  }

  return {
    async send(prompt, { signal } = {}) {
      if (busy) throw new HermesError('busy', 'This agent is still working on its last prompt.');
      busy = true;
      try {
        return await runTurn(prompt, signal);
      } finally {
        busy = false;
      }
    },
  };
}
