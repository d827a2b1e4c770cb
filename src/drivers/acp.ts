/**
 * One turn of an agent that speaks the Agent Client Protocol, with us as its client. We offer it no files or terminals,
 * so it works with its own tools. Its process lasts for the turn: nothing may still be writing when the lane commits.
 */
import { PassThrough, Readable, Writable } from 'node:stream';
// The stable entry lacks only the type of a turn's token counts.
import * as acp from '@agentclientprotocol/sdk/unstable';
import pLimit from 'p-limit';
import type { ExternalAgent } from '../agent/external/presets.js';
import { MAX_RECORD_CHARS, notResumed } from '../agent/external/run.js';
import { type ExternalRun, subjectOfCall, Transcript } from '../agent/external/transcript.js';
import { asFields } from '../agent/messages.js';
import type { TurnResult } from '../agent/options.js';
import type { Approve } from '../agent/tools/tool.js';
import { messageOf } from '../base/errors.js';
import { lineReader } from '../process/lines.js';
import { describeEnd, runUnattended } from '../process/shell.js';

/** How long it has to heed a cancellation, and then to save its conversation and exit. */
const GRACE_MS = 2000;
const AUTH_REQUIRED = acp.RequestError.authRequired().code;
const { initialize, session } = acp.methods.agent;

const STOPPED_BY: Partial<Record<acp.StopReason, string>> = {
  max_tokens: 'reached its limit of tokens',
  max_turn_requests: 'reached its limit of steps',
  refusal: 'refused to go on',
};

/** A failure is a result. */
export async function runAcpTurn(agent: ExternalAgent, run: ExternalRun, approve?: Approve): Promise<TurnResult> {
  const transcript = new Transcript(run);
  const program = startProgram(agent, run, transcript);
  const turn = new AcpTurn(agent, run, transcript, approve);
  const connection = acp
    .client({ name: 'hermes' })
    .onNotification(acp.methods.client.session.update, ({ params }) => turn.hear(params))
    .onRequest(acp.methods.client.session.requestPermission, ({ params, signal }) => turn.answer(params, signal))
    .connect(program.stream);
  const cancel = (): void => {
    turn.cancel(connection.agent);
    program.killSoon();
  };
  run.signal.addEventListener('abort', cancel);
  const [outcome] = await Promise.allSettled([turn.take(connection.agent)]);
  run.signal.removeEventListener('abort', cancel);
  const hasHungUp = connection.signal.aborted;
  connection.close();
  const howItEnded = await program.end();

  const response = outcome.status === 'fulfilled' ? outcome.value : undefined;
  turn.countUsage(response);
  if (run.signal.aborted || response?.stopReason === 'cancelled') return transcript.interrupted();
  if (outcome.status === 'rejected') {
    const error = hasHungUp ? howItEnded : `${agent.name} failed: ${describeError(outcome.reason)}`;
    return transcript.failedWith(error, turn.isPrompted ? undefined : 0);
  }
  const why = STOPPED_BY[outcome.value.stopReason];
  return why ? transcript.failedWith(`${agent.name} ${why}.`) : transcript.done();
}

const needsSignIn = (error: unknown): boolean => error instanceof acp.RequestError && error.code === AUTH_REQUIRED;

function describeError(error: unknown): string {
  const { details } = asFields(asFields(error).data);
  const hint = needsSignIn(error) ? '. Run the program by itself, and sign in.' : '';
  return `${messageOf(error).replace(/\.$/, '')}${typeof details === 'string' ? `: ${details}` : ''}${hint}`;
}

interface Program {
  stream: acp.Stream;
  killSoon(): void;
  /** Closes its input, and says how it then ended. */
  end(): Promise<string>;
}

function startProgram(
  { name, headless }: ExternalAgent,
  { cwd, env, within }: ExternalRun,
  transcript: Transcript,
): Program {
  const [input, output, killed] = [new PassThrough(), new PassThrough(), new AbortController()];
  let complaint = '';
  const lines = {
    stdout: lineReader((line) => {
      if (!line.trimStart().startsWith('{')) transcript.printed(line);
      else if (output.writable) output.write(`${line}\n`);
    }, MAX_RECORD_CHARS),
    stderr: lineReader((line) => {
      if (line.trim()) complaint = line;
      transcript.printed(line);
    }),
  };
  const onOutput = (text: string, from: keyof typeof lines): void => lines[from].add(text);
  const ended = runUnattended(headless, { cwd, env, within, input, signal: killed.signal, onOutput })
    .then((result) => {
      for (const reader of Object.values(lines)) reader.end();
      return `${name} ${result.end === 'interrupted' ? 'stopped listening' : describeEnd(result)}. ${complaint}`;
    }, messageOf)
    .finally(() => output.end());
  const killSoon = (): void => void setTimeout(() => killed.abort(), GRACE_MS).unref();
  return {
    stream: acp.ndJsonStream(Writable.toWeb(input), Readable.toWeb(output) as ReadableStream<Uint8Array>),
    killSoon,
    end() {
      input.end();
      killSoon();
      return ended;
    },
  };
}

class AcpTurn {
  readonly #agent: ExternalAgent;
  readonly #run: ExternalRun;
  readonly #transcript: Transcript;
  readonly #approve: Approve | undefined;
  readonly #questions = pLimit(1);
  /** What is known of each tool call. An update has only the fields that changed. */
  readonly #calls = new Map<string, acp.ToolCallUpdate & { isShown?: boolean }>();
  /** Set once the prompt is on its way. What comes before that is the replay of a loaded conversation. */
  #sessionId: string | undefined;
  #messageId: string | null | undefined;
  #dollars: number | undefined;

  constructor(agent: ExternalAgent, run: ExternalRun, transcript: Transcript, approve?: Approve) {
    [this.#agent, this.#run, this.#transcript, this.#approve] = [agent, run, transcript, approve];
  }

  get isPrompted(): boolean {
    return this.#sessionId !== undefined;
  }

  async take(peer: acp.ClientContext): Promise<acp.PromptResponse> {
    const { cwd, signal } = this.#run;
    const hello = await peer.request(initialize, { protocolVersion: acp.PROTOCOL_VERSION, clientCapabilities: {} });
    if (hello.protocolVersion !== acp.PROTOCOL_VERSION)
      throw new Error(`it speaks version ${hello.protocolVersion} of the protocol, and not ${acp.PROTOCOL_VERSION}`);
    const resumed = await this.#resume(peer, hello.agentCapabilities ?? {});
    const sessionId = resumed ?? (await peer.request(session.new, { cwd, mcpServers: [] })).sessionId;
    signal.throwIfAborted();
    this.#transcript.opened(sessionId);
    const text = this.#run.prompt(resumed !== undefined);
    this.#sessionId = sessionId;
    return peer.request(session.prompt, { sessionId, prompt: [{ type: 'text', text }] });
  }

  /** Returns the id of the lane's conversation, if the agent has taken that up again. */
  async #resume(peer: acp.ClientContext, offers: acp.AgentCapabilities): Promise<string | undefined> {
    const { cwd, conversation } = this.#run;
    const method = offers.sessionCapabilities?.resume ? session.resume : offers.loadSession && session.load;
    if (!conversation.id || !method) return undefined;
    try {
      await peer.request(method, { sessionId: conversation.id, cwd, mcpServers: [] });
      return conversation.id;
    } catch (error) {
      if (!(error instanceof acp.RequestError) || needsSignIn(error)) throw error;
      this.#transcript.printed(describeError(error));
      this.#transcript.emit({ type: 'notice', text: notResumed(this.#agent.name) });
      return undefined;
    }
  }

  cancel(peer: acp.ClientContext): void {
    if (this.#sessionId) peer.notify(session.cancel, { sessionId: this.#sessionId }).catch(() => {});
  }

  hear({ sessionId, update }: acp.SessionNotification): void {
    if (sessionId !== this.#sessionId) return;
    switch (update.sessionUpdate) {
      case 'agent_message_chunk':
        if (update.content.type !== 'text') return;
        this.#transcript.said(update.content.text, !update.messageId || update.messageId === this.#messageId);
        this.#messageId = update.messageId;
        return;
      case 'tool_call':
      case 'tool_call_update':
        this.#noteCall(update);
        return;
      case 'usage_update':
        if (update.cost?.currency === 'USD') this.#dollars = update.cost.amount;
    }
  }

  /** Returns what the call does. It is shown once it is asked about or under way, since until then its input may be partial. */
  #noteCall(update: acp.ToolCallUpdate, isAsked = false): string {
    const changes = Object.entries(update).filter(([, value]) => value !== null && value !== undefined);
    const call: acp.ToolCallUpdate & { isShown?: boolean } = {
      ...(this.#calls.get(update.toolCallId) ?? update),
      ...Object.fromEntries(changes),
    };
    const subject = subjectOfCall(call.title ?? call.kind ?? 'a tool', { command: asFields(call.rawInput).command });
    const isDue = isAsked || (call.status ?? 'pending') !== 'pending';
    if (isDue && !call.isShown) this.#transcript.called(subject, {});
    this.#calls.set(call.toolCallId, { ...call, content: undefined, isShown: call.isShown || isDue });
    return subject;
  }

  /** Never "always", which an agent may write into the user's settings. */
  async answer(
    { toolCall, options }: acp.RequestPermissionRequest,
    withdrawn: AbortSignal,
  ): Promise<acp.RequestPermissionResponse> {
    const subject = this.#noteCall(toolCall, true);
    const places = (toolCall.locations ?? []).map(({ path }) => path).filter((path) => !subject.includes(path));
    const signal = AbortSignal.any([this.#run.signal, withdrawn]);
    const isAllowed = this.#agent.acp?.yolo || (await this.#ask(subject, places, signal));
    const chosen = options.find(({ kind }) => kind === (isAllowed ? 'allow_once' : 'reject_once'));
    return {
      outcome:
        chosen && !signal.aborted ? { outcome: 'selected', optionId: chosen.optionId } : { outcome: 'cancelled' },
    };
  }

  async #ask(subject: string, places: string[], signal: AbortSignal): Promise<boolean> {
    const [approve, { redact }] = [this.#approve, this.#run];
    if (!approve) {
      const text = `Refused, with nobody to ask (--yolo allows it): ${subject}`;
      this.#transcript.emit({ type: 'notice', text });
      return false;
    }
    const reason = `${this.#agent.name} asks for permission${places.length > 0 ? `, for ${places.join(', ')}` : ''}.`;
    const request = { command: redact(subject), reason: redact(reason) };
    return this.#questions(() => !signal.aborted && approve(request, signal));
  }

  /** The protocol counts cached tokens apart from the input, and the cost for the whole conversation. */
  countUsage(response: acp.PromptResponse | undefined): void {
    const { inputTokens, outputTokens, thoughtTokens, cachedReadTokens, cachedWriteTokens } = response?.usage ?? {};
    const input = [inputTokens, cachedReadTokens, cachedWriteTokens];
    this.#transcript.used(input, [outputTokens, thoughtTokens], cachedReadTokens, this.#dollars, 'cost');
  }
}
