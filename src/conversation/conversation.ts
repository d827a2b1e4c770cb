/** The built-in agent in a folder, with every message saved as it happens. */

import type { Delta } from '../agent/events.js';
import { asNote, withEveryResult } from '../agent/history.js';
import { imagesFolder } from '../agent/images.js';
import { Inbox } from '../agent/inbox.js';
import type { Usage } from '../agent/messages.js';
import { addUsage, noUsage } from '../agent/messages.js';
import type { ModelConfig } from '../agent/model-config.js';
import { auxiliaryOf } from '../agent/model-config.js';
import type { Agent, AgentOptions, SessionParts } from '../agent/options.js';
import type { Tool, ToolResult } from '../agent/tools/tool.js';
import { AgentBrowser } from '../agent/web/browser.js';
import { HermesError, messageOf } from '../base/errors.js';
import { withoutImageFiles } from '../base/text.js';
import { loadEnvFile } from '../config/env-file.js';
import { type Redact, redactAll, streamRedactor } from '../process/secrets.js';
import { contextOf, rememberContext } from '../session/figures.js';
import { searchMessages } from '../session/search.js';
import type { Session } from '../session/store.js';
import { storedPrompt, storePrompt } from '../session/system-prompts.js';
import { suggestTitle } from '../session/titles.js';
import type { TurnOutcome } from '../session/turns.js';
import { toolsetsOf } from './agent-settings.js';
import type { Place, SessionContext } from './context.js';
import { redactorOfSession, secretsOfSession } from './context.js';
import { SessionExtensions } from './extensions.js';
import { fixedSettingsOf } from './fixed-settings.js';
import { TurnHooks } from './turn-hooks.js';

export type Listeners = Pick<AgentOptions, 'approve' | 'onEvent'>;

/** What only a person at a terminal has a use for. */
export interface TerminalListeners extends Listeners, Pick<SessionParts, 'ask' | 'onDelta'> {
  onBackground?(command: string, ended: Promise<string>, stop: () => void): void;
}

const TITLE_TIMEOUT_MS = 30_000;
const TITLE_INSTRUCTIONS =
  'Write a title of three to seven words for this conversation, in its language. Reply with the title alone.';

interface Built {
  agent: Agent;
  model: ModelConfig;
  secrets: string[];
  id: string;
  seen: number;
  personality?: string;
}

export class Conversation {
  readonly #context: SessionContext;
  readonly #thread: string;
  readonly #place: Place;
  readonly #listeners: TerminalListeners;
  readonly inbox = new Inbox();
  /** `seen` is the last message that the agent knows of. Another process may have added more. */
  #built: Built | undefined;
  #warned = false;
  /** What the present turn has spent on summaries. */
  #onSummaries = noUsage();
  #loadedExtensions: SessionExtensions | undefined;
  readonly #hooks: TurnHooks;
  readonly #browser = new AgentBrowser();

  constructor(context: SessionContext, thread: string, place: Place, listeners: TerminalListeners) {
    this.#context = context;
    this.#thread = thread;
    this.#place = place;
    this.#listeners = listeners;
    this.#hooks = new TurnHooks(context);
  }

  get session(): Session {
    const session = this.#context.store.tipOf(this.#thread);
    if (session) return session;
    throw new HermesError('not-found', `The session ${this.#thread} has been deleted.`);
  }

  get #extensions(): SessionExtensions {
    this.#loadedExtensions ??= new SessionExtensions(this.#context, this.session, this.#place);
    return this.#loadedExtensions;
  }

  /** Starts the MCP servers that are not running, and gives their tools. */
  async startServers(signal: AbortSignal = new AbortController().signal): Promise<Tool[]> {
    return this.#extensions.startServers(await secretsOfSession(this.#context, this.#place.dir), signal);
  }

  /** And the browser. They start again when they are needed. */
  async stopServers(): Promise<void> {
    await Promise.all([this.#loadedExtensions?.stopServers(), this.#browser.close()]);
  }

  /** Before its tree is judged, where a server would count as a user. */
  async close(): Promise<void> {
    await this.stopServers();
    this.#hooks.close();
  }

  redactor(): Promise<Redact> {
    return redactorOfSession(this.#context, this.#place.dir);
  }

  /** A full disk or a locked database should cost the transcript, not the work. */
  save(write: () => void): void {
    try {
      write();
    } catch (error) {
      if (!this.#warned) this.#context.warn(`The transcript will be incomplete. ${messageOf(error)}`);
      this.#warned = true;
    }
  }

  async send(prompt: string, signal?: AbortSignal): Promise<TurnOutcome> {
    const { store, model, secrets } = this.#context;
    const { session } = this;
    const { id } = session;
    const hide = await this.redactor();
    const isCurrent =
      this.#built?.id === id &&
      this.#built.model === model &&
      this.#built.secrets === secrets &&
      this.#built.personality === fixedSettingsOf(session)?.personality &&
      this.#built.seen === store.lastMessageId(id);
    const built = this.#built && isCurrent ? this.#built : await this.#build(hide);
    this.#built = built;
    this.save(() => suggestTitle(store, id, withoutImageFiles(hide(prompt)), 'prompt'));
    this.#hooks.begin(session, store.lastMessageId(id) > 0, hide(prompt));
    if (/^\s*\//.test(prompt)) await this.#extensions.findSkills();
    await this.startServers(signal);
    this.#onSummaries = noUsage();
    const turn = await built.agent.send(prompt, { signal });
    this.save(() => {
      store.endSession(built.id, turn);
      built.seen = store.lastMessageId(built.id);
    });
    const outcome = {
      ...turn,
      usage: addUsage(turn.usage, this.#onSummaries),
      answer: hide(turn.answer),
      ...(turn.error && { error: hide(turn.error) }),
      session_id: built.id,
    };
    this.#hooks.end(outcome);
    return outcome;
  }

  async #build(hide: Redact): Promise<Built> {
    const { home, model, settings, store, secrets, environment } = this.#context;
    const { session } = this;
    const fixed = fixedSettingsOf(session);
    const { buildAgent } = await import('../agent/agent.js');
    const known = await secretsOfSession(this.#context, this.#place.dir);
    const newStreams = (): Record<Delta['kind'], Redact> => ({
      text: streamRedactor(known),
      reasoning: streamRedactor(known),
    });
    let streams = newStreams();
    const { ask, onDelta, onBackground } = this.#listeners;
    const options: AgentOptions = {
      ...this.#place,
      model,
      secrets: await secretsOfSession(this.#context),
      maxTurns: fixed?.max_turns ?? settings.agent.maxTurns,
      toolsets: toolsetsOf(session, settings),
      runBudgetSeconds: fixed?.run_budget_s,
      ephemeralSystemPrompt: this.#context.ephemeralSystemPrompt,
      approve: this.#listeners.approve,
      envPassthrough: settings.terminal.envPassthrough,
      terminalTimeoutSeconds: settings.terminal.timeoutSeconds,
      onEvent: (seen) => {
        const event = redactAll(seen, hide);
        if (event.type === 'message') this.save(() => store.appendMessage(built.id, event.message));
        if (event.type === 'step' || event.type === 'retry') streams = newStreams();
        if (event.type === 'usage') this.save(() => store.charge(built.id, event.usage));
        this.#hooks.hear(event);
        this.#listeners.onEvent?.(event);
      },
    };
    const { enabled, threshold } = settings.compression;
    let notBefore = 0;
    let learnt: number | undefined;
    const compact: SessionParts['compact'] = async (history, { tokens, context: contextSize }, signal) => {
      if (contextSize && contextSize !== learnt) this.save(() => rememberContext(store, session, contextSize));
      learnt = contextSize;
      if (!enabled || tokens < Math.max(notBefore, threshold * (contextSize ?? contextOf(store, session, settings))))
        return undefined;
      const notice = (text: string): void => this.#listeners.onEvent?.({ type: 'notice', text: hide(text) });
      try {
        const next = await (await import('./compression.js')).compress(this.#context, this.session, history, {
          redact: hide,
          signal,
          spend: (usage) => {
            this.#onSummaries = addUsage(this.#onSummaries, usage);
            options.onEvent?.({ type: 'usage', usage, cost: usage.cost_usd ?? undefined, isAside: true });
          },
        });
        if (!next) return undefined;
        built.id = next.id;
        notBefore = 0;
        notice(`Earlier messages were summarised. The session continues as "${this.session.title}".`);
        return next.history;
      } catch (error) {
        signal.throwIfAborted();
        notBefore = tokens * 1.2;
        notice(`Earlier messages could not be summarised, so they stay. ${messageOf(error)}`);
        return undefined;
      }
    };
    const keep = (basis: string, build: () => string): string => {
      const stored = storedPrompt(store, this.#thread, basis);
      const text = stored ?? build().toWellFormed();
      if (stored === undefined) this.save(() => storePrompt(store, this.#thread, basis, text));
      return text;
    };
    const agent = buildAgent(options, {
      ...(await this.#extensions.parts(session, hide, keep)),
      history: store.messages(session.id),
      environment: this.#place.inherit?.(environment) ?? environment,
      compact,
      hide,
      web: { ...settings.web, variables: { ...(await loadEnvFile(home)), ...(environment ?? process.env) } },
      browser: this.#browser,
      imagesDir: imagesFolder(home),
      deferredOver: (context) => settings.toolSearchShare * (context ?? contextOf(store, session, settings)),
      inbox: this.inbox,
      isYolo: () => fixedSettingsOf(this.session)?.yolo ?? false,
      ask: ask && ((question, signal) => ask(redactAll(question, hide), signal)),
      onDelta: onDelta && (({ kind, text }) => onDelta({ kind, text: streams[kind](text) })),
      onBackground:
        onBackground &&
        ((command, ended, stop) => onBackground(hide(command), this.#whenEnded(command, ended, hide), stop)),
      delegate: this.#place.delegate,
      shell: this.#place.shell,
      searchSessions: (query, most) => searchMessages(store, query, most),
    });
    const built = { agent, model, secrets, id: session.id, seen: 0, personality: fixed?.personality };
    return built;
  }

  /** Tells the agent of it, and returns how it ended. */
  async #whenEnded(command: string, ended: Promise<ToolResult>, hide: Redact): Promise<string> {
    const { output, problem, exitCode } = await ended.catch(
      (error: unknown): ToolResult => ({ ok: false, output: '', problem: messageOf(error) }),
    );
    this.inbox.note(asNote('A command that was moved to the background has ended.', `$ ${hide(command)}\n${output}`));
    return problem ?? `exit ${exitCode}`;
  }

  /** Now, between turns. False if there is too little to summarise. */
  async compress(signal: AbortSignal, how: { keep?: number; focus?: string } = {}): Promise<boolean> {
    const { session } = this;
    const history = withEveryResult(this.#context.store.messages(session.id));
    const { compress } = await import('./compression.js');
    const spend = (usage: Usage): void => this.#context.store.charge(session.id, usage);
    return (
      (await compress(this.#context, session, history, { ...how, redact: await this.redactor(), signal, spend })) !==
      undefined
    );
  }

  /** Asks the model for a title, unless the session has a better one than its first prompt. On a failure that one stays. */
  async improveTitle(prompt: string, answer: string): Promise<void> {
    try {
      const { id, titled_by } = this.session;
      if (titled_by !== 'prompt') return;
      const { askOnce } = await import('../agent/one-reply.js');
      const reply = await askOnce(auxiliaryOf({ ...this.#context.model, reasoning: undefined }), {
        system: TITLE_INSTRUCTIONS,
        text: `User: ${prompt.slice(0, 2000)}\n\nAssistant: ${answer.slice(0, 2000)}`,
        redact: await this.redactor(),
        signal: AbortSignal.timeout(TITLE_TIMEOUT_MS),
        spend: (usage) => this.#context.store.charge(id, usage),
      });
      const title = reply.split('\n')[0]?.replace(/^(title:)?[\s"'*#`]*|[\s"'*.`]*$/gi, '');
      if (title) suggestTitle(this.#context.store, id, title, 'model');
    } catch {
      // The title from the first prompt will do.
    }
  }
}
