/** One terminal's state: the session that it is attached to, and all that a view shows of it. */

import type { ModelConfig } from '../../agent/model-config.js';
import { HermesError, messageOf } from '../../base/errors.js';
import { printable, printableLine } from '../../base/text.js';
import { loadEnvFile } from '../../config/env-file.js';
import type { DisplaySettings } from '../../config/feature-settings.js';
import type { BusyMode, Settings } from '../../config/settings.js';
import { type FixedSettings, fixedModel, fixedSettingsOf } from '../../conversation/fixed-settings.js';
import type { Launch, OpenSession } from '../../conversation/open-session.js';
import type { Program } from '../../gateway/control.js';
import type { GatewayEvent, Method, Params, Result, SessionState } from '../../gateway/protocol.js';
import type { RemoteSession } from '../../gateway/remote-session.js';
import { type Figures, figuresOf } from '../../print/figures.js';
import { describeHook, HOOK_QUESTION, paint } from '../../print/output.js';
import type { SessionStore } from '../../session/store.js';
import type { Notice } from '../../worktree/workspace.js';
import { type CommandContext, type LiveContext, sessionAt } from '../command-context.js';
import type { CommandOutline } from '../slash/outline.js';
import type { Controls, View } from '../view.js';
import { BackgroundTasks } from './background-tasks.js';
import { banner, recap } from './banner.js';
import type { Link, Linking } from './link.js';
import { Questions } from './questions.js';
import { Transcript } from './transcript.js';
import type { Voice } from './voice.js';

export interface Setting {
  program: Program;
  launch: Launch;
  profile?: string;
  isCompact?: boolean;
  controls: Controls;
  openView(chat: Chat): View;
}

export class Chat implements LiveContext {
  open: OpenSession;
  remote: RemoteSession;
  readonly setting: Setting;
  readonly view: View;
  readonly transcript: Transcript;
  readonly display: DisplaySettings;
  /** The markers of those that go with the next prompt. */
  readonly images: string[] = [];
  /** Once /voice has been used. */
  voice: Voice | undefined;
  readonly questions: Questions;
  readonly backgroundTasks: BackgroundTasks;
  /** Aborts when the user leaves. */
  readonly leaving = new AbortController();
  busyMode: BusyMode;
  /** With the user's own, once they have been looked for. */
  commands: readonly CommandOutline[] | undefined;
  /** What this process itself is doing, such as a `!` command. */
  task: { label: string; since: number; stop: AbortController } | undefined;
  /** A prompt is on its way to the gateway. */
  isSending = false;
  /** Shown in place of the activity. */
  hint: string | undefined;
  /** While set, notices are put here and not shown. */
  heldNotices: Notice[] | undefined;
  #figures: Figures;
  #isStale = false;
  #unknownTurn: number | undefined;

  constructor(open: OpenSession, { remote }: Link, setting: Setting) {
    [this.open, this.remote, this.setting, this.busyMode] = [open, remote, setting, open.context.settings.busyMode];
    const { display } = open.context.settings;
    this.display = { ...display, isCompact: display.isCompact || setting.isCompact === true };
    this.transcript = new Transcript((lines) => this.print(lines), this.display);
    this.#figures = figuresOf(this.store, open.session, this.settings, remote.state);
    this.view = setting.openView(this);
    this.questions = new Questions(this.view);
    this.backgroundTasks = new BackgroundTasks({
      questions: this.questions,
      print: (lines) => this.print(lines),
      onNotice: this.onNotice,
      onEnd: this.ring,
    });
  }

  get store(): SessionStore {
    return this.open.context.store;
  }

  get settings(): Settings {
    return this.open.context.settings;
  }

  get program(): Program {
    return this.setting.program;
  }

  get apiKey(): string {
    return this.open.context.model.apiKey;
  }

  get thread(): string {
    return this.open.session.thread;
  }

  get state(): SessionState {
    return this.remote.state;
  }

  get isAtWork(): boolean {
    return !this.remote.client.isClosed && this.state.turns.length > 0 && this.state.turns[0]?.status !== 'unknown';
  }

  get figures(): Figures {
    const session = this.#isStale ? this.store.tipOf(this.thread) : undefined;
    this.#isStale = false;
    if (session) this.#figures = figuresOf(this.store, session, this.settings, this.state);
    return this.#figures;
  }

  get where(): CommandContext['where'] {
    const { session } = this.open;
    const { signal } = this.task?.stop ?? this.leaving;
    return {
      ...{ profile: this.setting.profile, repo: session.tree && session.repo ? session.repo : session.cwd, signal },
      acceptHooks: fixedSettingsOf(session)?.accept_hooks,
      onNotice: this.onNotice,
      approveHook: async (request) =>
        (await this.questions.confirm(describeHook(request), HOOK_QUESTION, signal)) === true,
    };
  }

  get linking(): Linking {
    return { program: this.setting.program, onNotice: this.onNotice };
  }

  /** As it is now, which another terminal may have changed. */
  async model(): Promise<ModelConfig> {
    const [session, { context, home }] = [sessionAt(this), this.open];
    const fixed = fixedSettingsOf(session) as FixedSettings;
    const own = context.model.baseUrl.replace(/\/*\?.*/, '') === fixed.base_url ? context.model : {};
    return fixedModel(session, fixed, own, { settings: context.settings, variables: await loadEnvFile(home) });
  }

  async changeModel(model: ModelConfig): Promise<void> {
    await this.request('configure', { model });
    this.open.context.model = model;
  }

  readonly approve: CommandContext['approve'] = async (request, withdrawn) =>
    (await this.questions.approve(request, withdrawn)) === true;

  request<M extends Method>(method: M, params: Params<M>): Promise<Result<M>> {
    return this.remote.client.request(method, params);
  }

  print(lines: readonly string[]): void {
    if (lines.length > 0) this.view.print(lines);
  }

  readonly ring = (): void => {
    if (this.display.ringsBell && process.stdout.isTTY) process.stdout.write('\x07');
  };

  say(...lines: string[]): void {
    this.print(lines.map(printableLine));
  }

  complain(problem: unknown): void {
    const hint = problem instanceof HermesError && problem.hint ? ` ${problem.hint}` : '';
    this.print([`${paint('red', '✗')} ${printableLine(messageOf(problem) + hint)}`]);
  }

  readonly onNotice = (notice: Notice): void => {
    const { level, message } = notice;
    if (level === 'progress') {
      if (this.task && message) this.task.label = message;
    } else if (this.heldNotices) this.heldNotices.push(notice);
    else if (level === 'output') this.print(printable(message).trimEnd().split('\n'));
    else
      this.print([level === 'warning' ? `${paint('yellow', '!')} ${printableLine(message)}` : printableLine(message)]);
  };

  inBackground(work: Promise<unknown>): void {
    work.catch((error: unknown) => this.leaving.signal.aborted || this.complain(error));
  }

  /** Ctrl+C stops it, through `where.signal`. */
  async perform<T>(label: string, work: () => T | Promise<T>): Promise<T> {
    this.task = { label, since: Date.now(), stop: new AbortController() };
    this.view.refresh();
    try {
      return await work();
    } finally {
      this.task = undefined;
      this.#isStale = true;
      this.view.refresh();
    }
  }

  /** Makes the link this terminal's own, and shows what the user needs to go on. */
  adopt(open: OpenSession, { remote, follow }: Link, ...shown: ('banner' | 'recap')[]): void {
    if (open.context.store !== this.store) this.store.close();
    [this.open, this.remote, this.#isStale] = [open, remote, true];
    this.transcript.reset(remote.state.turn?.since);
    // Read only now that its events come to us, so that a turn which ends meanwhile is in one or the other.
    const session = sessionAt(this);
    if (shown.includes('banner'))
      this.print(
        banner(session, this.figures, this.setting.program.version, open.context.settings, this.display.isCompact),
      );
    if (shown.includes('recap')) this.print(recap(this.store, session));
    const relay = this.questions.relay(remote.client);
    follow((event) => {
      if (event.event === 'notice') return this.onNotice(event.notice);
      if (this.remote !== remote) return;
      this.transcript.hear(event);
      relay(event);
      this.#hear(event);
    });
    this.#hear({ event: 'state', state: remote.state });
  }

  #hear(event: GatewayEvent): void {
    if (event.event === 'turn-end' && event.outcome.answer && this.voice?.speaks)
      this.inBackground(this.voice.say(event.outcome.answer));
    if (event.event === 'turn-end' || event.event === 'approval' || event.event === 'question') this.ring();
    this.#isStale ||= event.event === 'state' || event.event === 'figures';
    const first = event.event === 'state' ? event.state.turns[0] : undefined;
    if (first?.status === 'unknown' && first.id !== this.#unknownTurn) {
      this.#unknownTurn = first.id;
      this.onNotice({
        level: 'warning',
        message: `The process that ran "${first.prompt}" died, and how far it got is unknown. Check, then type /discard.`,
      });
    }
    this.view.refresh();
  }
}
