/** The built-in agent's loop: it asks the model, runs the tools that it calls, and goes on until it answers. */
import { HermesError, messageOf } from '../base/errors.js';
import { realPath } from '../base/files.js';
import { count, duration } from '../base/text.js';
import { resolveHome } from '../config/home.js';
import { CONTEXT_FILE_CHARS } from '../config/limits.js';
import { childEnvironment } from '../process/environment.js';
import { redactAll, redactor, secretsOf } from '../process/secrets.js';
import { bareShell } from '../process/shell.js';
import type { AgentEvent, Delta } from './events.js';
import { asNote, estimateTokens, withEveryResult } from './history.js';
import { imagesFolder, withAttached } from './images.js';
import { addUsage, type Message, noUsage, type ToolCall, type Usage } from './messages.js';
import type { Reply } from './model/client.js';
import { oneLine } from './model/failure.js';
import { Models } from './model/models.js';
import { RETRY_POLICY } from './model/retry.js';
import { keysOf } from './model-config.js';
import type { Agent, AgentOptions, SessionParts, TurnResult } from './options.js';
import { hintFor } from './platform-hints.js';
import { type Additions, systemPrompt } from './prompt.js';
import { Rules } from './rules.js';
import { shellEnvironment } from './shell-environment.js';
import { clip, MAX_RESULT_CHARS } from './tools/clip.js';
import { prepareCall, toolsOf } from './tools/table.js';
import type { ToolContext, ToolResult } from './tools/tool.js';
import { standInsFor, tokensOf } from './tools/tool-search.js';
import { chooseToolsets } from './toolsets.js';
import { appendTrajectories, trajectoryLine } from './trajectory.js';
import { AgentBrowser } from './web/browser.js';

/** How often in a row a reply that is cut off at the output limit is continued. */
const MOST_CONTINUATIONS = 3;

const CUT_OFF = asNote(
  'Your reply was cut off at the output limit.',
  'No tool call in it was run. Go on from where it stopped, and write anything long in several smaller calls.',
);

const OUT_OF_TIME = asNote(
  'Four fifths of your time is spent.',
  'Finish now: leave the work in order, and answer with what is done and what is not.',
);

export function createAgent(options: AgentOptions): Agent {
  return buildAgent(options, {});
}

export function buildAgent(options: AgentOptions, parts: SessionParts): Agent {
  const {
    environment = childEnvironment(),
    inbox,
    rulesChars = options.skipContextFiles ? 0 : CONTEXT_FILE_CHARS,
  } = parts;
  const { model, maxTurns = 90, runBudgetSeconds: budget, ephemeralSystemPrompt, trajectories, platform } = options;
  if (budget !== undefined && !(budget > 0 && budget < 2e6))
    throw new HermesError('usage', `A run budget is from 1 second to 3 weeks, not ${budget} s.`);
  if (trajectories) appendTrajectories(trajectories);
  const redact = redactor([...keysOf(model), ...secretsOf(environment), ...(options.secrets ?? [])]);
  const workspace: ToolContext = {
    ...parts,
    dir: realPath(options.dir),
    cwd: realPath(options.cwd ?? options.dir),
    env: shellEnvironment(model.apiKey, options.envPassthrough ?? [], options.env ?? {}, environment),
    timeoutSeconds: options.terminalTimeoutSeconds ?? 180,
    startedAt: Date.now(),
    get approve() {
      return (parts.isYolo?.() ?? options.yolo) ? 'always' : options.approve;
    },
    redact,
    hide: parts.hide ?? redact,
    shell: parts.shell ?? (async () => bareShell),
    web: {
      ...(parts.web ?? { allow: [...(options.webAllow ?? [])], browserSandbox: true, variables: environment }),
      ownPort: Number(options.env?.HERMES_PORT) || undefined,
    },
    browser: parts.browser ?? new AgentBrowser(),
    imagesDir: parts.imagesDir ?? imagesFolder(resolveHome()),
  };
  const ownTools = toolsOf(chooseToolsets({ only: options.toolsets, disabled: options.disabledToolsets }), workspace);
  let [tools, callable] = [ownTools, ownTools];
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
  const lasting = parts.system?.(build) ?? build({ facts: platform ? [hintFor(platform)] : [] });
  const system = ephemeralSystemPrompt ? `${lasting}\n\n${redact(ephemeralSystemPrompt)}` : lasting;
  let history = withEveryResult(parts.history ?? []);
  /** What the provider last counted, and how many messages that covered. */
  let counted: { tokens: number; messages: number } | undefined;
  let busy = false;

  async function runTurn(prompt: string, interrupt: AbortSignal | undefined): Promise<TurnResult> {
    const listenerFailed = new AbortController();
    const overBudget = budget ? AbortSignal.timeout(Math.ceil(1000 * budget)) : undefined;
    const signal = AbortSignal.any([listenerFailed.signal, interrupt ?? [], overBudget ?? []].flat());
    let warnAt = Date.now() + 800 * (budget ?? Number.POSITIVE_INFINITY);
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
    const runTool = async (call: ToolCall, isNested = false): Promise<ToolResult> => {
      if (signal.aborted) return { ok: false, output: 'Not run: the turn was interrupted.' };
      if (inbox?.bell.aborted) return { ok: false, output: 'Not run: the user has sent a message.' };
      const { subject, paths, run } = prepareCall(callable, call);
      let calls = 0;
      workspace.nested = {
        names: callable.map(({ name }) => name),
        call: (name, args) => runTool({ id: `${call.id}.${++calls}`, name, arguments: args }, true),
      };
      const identity = { id: call.id, name: call.name, subject };
      const started = performance.now();
      emit({ type: 'tool-start', ...identity });
      const result = await run(isNested ? { ...workspace, isForScript: true } : workspace, signal);
      const output = isNested ? clip(result.output, MAX_RESULT_CHARS) : result.output;
      emit({ type: 'tool-end', ...identity, ...result, output, durationMs: Math.round(performance.now() - started) });
      // A script would take a context file for the tool's output.
      const reached = !isNested && rules?.reachedBy(paths, cwd, system, history);
      return reached ? { ...result, output: `${result.output}\n\n${redact(reached)}` } : result;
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
        if (Date.now() > warnAt) {
          warnAt = Number.POSITIVE_INFINITY;
          add({ role: 'user', content: OUT_OF_TIME });
        }
        const [more, context] = [parts.moreTools?.() ?? [], await models.current.context()];
        const isDeferred =
          more.length > 0 && tokensOf(more) > (parts.deferredOver?.(context) ?? Number.POSITIVE_INFINITY);
        tools = [...ownTools, ...(isDeferred ? standInsFor(more) : more)];
        callable = isDeferred ? [...tools, ...more] : tools;
        const sizeOf = (): number =>
          counted
            ? counted.tokens + estimateTokens(history.slice(counted.messages))
            : estimateTokens([system, tools, history]);
        const shorter = await parts.compact?.(history, { tokens: sizeOf(), context }, signal);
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
          add({ role: 'tool', content: (await runTool(call)).output, tool_call_id: call.id, tool_name: call.name });
        }
      }
      signal.throwIfAborted();
      return unanswered('max-turns', `Stopped at the limit of ${count(maxTurns, 'model reply', 'model replies')}.`);
    } catch (error) {
      if (interrupt?.aborted) return unanswered('interrupted');
      if (overBudget?.aborted)
        return unanswered('max-turns', `Stopped at the run budget of ${duration(1000 * (budget ?? 0))}.`);
      return unanswered('failed', messageOf(signal.aborted ? signal.reason : error));
    }
  }

  return {
    async send(prompt, { signal, images } = {}) {
      if (busy) throw new HermesError('busy', 'This agent is still working on its last prompt.');
      busy = true;
      try {
        const result = await runTurn(await withAttached(prompt, images, resolveHome()), signal);
        const trajectory = {
          system: lasting,
          messages: history,
          model: model.model,
          completed: result.status === 'done',
        };
        if (trajectories) appendTrajectories(trajectories, trajectoryLine(redactAll(trajectory, redact)));
        return result;
      } finally {
        // Nobody else would.
        if (!parts.browser) await workspace.browser.close();
        busy = false;
      }
    },
  };
}
