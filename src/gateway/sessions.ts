/** Opens a session when someone attaches or it has work, and closes it when neither is so. */

import { HermesError, messageOf } from '../base/errors.js';
import { loadEnvFile } from '../config/env-file.js';
import { type Home, isolated } from '../config/home.js';
import { loadSettings } from '../config/settings.js';
import type { SessionContext } from '../conversation/context.js';
import { fixedModel, fixedSettingsOf } from '../conversation/fixed-settings.js';
import { holdForWaitingWork, settleLostTurns } from '../conversation/runner.js';
import { returnToFolder } from '../conversation/working-folder.js';
import type { LaneResult } from '../lifecycle/leave.js';
import { takeBack } from '../session/chats.js';
import { plain, post } from '../session/outbox.js';
import { standingOf } from '../session/standing.js';
import type { SessionStore } from '../session/store.js';
import { busyThreads, openTurns } from '../session/turns.js';
import type { Notice } from '../worktree/workspace.js';
import { LiveSession, type Viewer } from './live-session.js';
import type { Log } from './log.js';
import type { Attachment, GatewayEvent, Parting } from './protocol.js';

interface Entry {
  live: LiveSession;
  /** Who hears of the tree while the session opens or closes, when it has no viewer. */
  witness: { viewer?: Viewer };
}

export class Sessions {
  readonly #home: Home;
  readonly #store: SessionStore;
  readonly #log: Log;
  readonly #open = new Map<string, Entry>();
  readonly #lines = new Map<string, Promise<unknown>>();
  readonly #complaints = new Map<string, string>();
  #stopping = false;
  /** Hears what every open session tells its viewers. */
  onEvent: (thread: string, event: GatewayEvent) => void = () => {};

  constructor(home: Home, store: SessionStore, log: Log) {
    this.#home = home;
    this.#store = store;
    this.#log = log;
  }

  get all(): LiveSession[] {
    return [...this.#open.values()].map(({ live }) => live);
  }

  /** `undefined` unless it is open. */
  find(thread: string): LiveSession | undefined {
    return this.#open.get(thread)?.live;
  }

  /** Once this resolves, a session that has nothing to do has let go of its tree. */
  async rest(thread: string): Promise<void> {
    await this.#inLine(thread, () => this.#closeIfIdle(thread));
  }

  viewersOf(thread: string): number {
    return this.#open.get(thread)?.live.viewers.size ?? 0;
  }

  /** The openings and closings of one session happen one after another. */
  #inLine<T>(thread: string, step: () => Promise<T>): Promise<T> {
    const result = (this.#lines.get(thread) ?? Promise.resolve()).then(step);
    const line: Promise<unknown> = result
      .catch(() => {})
      .then(() => this.#lines.get(thread) === line && this.#lines.delete(thread));
    this.#lines.set(thread, line);
    return result;
  }

  attach(viewer: Viewer, attachment: Attachment): Promise<LiveSession> {
    const { thread } = attachment;
    return this.#inLine(thread, async () => {
      await settleLostTurns(this.#store, thread);
      const { live } = this.#open.get(thread) ?? (await this.#openSession(thread, viewer, attachment));
      live.admit(viewer, attachment);
      const chat = attachment.isTerminal && takeBack(this.#store, thread);
      if (chat)
        post(this.#store, chat, { spans: [plain('That session has gone back to a terminal.')] }, (text) => text);
      live.work();
      return live;
    });
  }

  /** Never cancels a turn. */
  detach(viewer: Viewer, thread: string, parting: Parting): Promise<LaneResult | null> {
    return this.#inLine(thread, async () => {
      this.#open.get(thread)?.live.dismiss(viewer);
      return this.#closeIfIdle(thread, viewer, parting);
    });
  }

  /** Takes up the work that the database holds. */
  wake(): void {
    for (const thread of new Set([...busyThreads(this.#store), ...this.#open.keys()])) {
      this.#inLine(thread, () => this.#wake(thread)).then(
        () => this.#complaints.delete(thread),
        (error: unknown) => {
          if (this.#complaints.get(thread) !== messageOf(error))
            this.#log('warning', `Session ${thread} must wait: ${messageOf(error)}`);
          this.#complaints.set(thread, messageOf(error));
        },
      );
    }
  }

  async #wake(thread: string): Promise<void> {
    if (this.#stopping) return;
    if (!this.#open.has(thread)) {
      await settleLostTurns(this.#store, thread);
      const session = this.#store.tipOf(thread);
      if (session) holdForWaitingWork(this.#store, session);
      const [first] = openTurns(this.#store, thread);
      // Another process is at work in it, or it waits for a person.
      if (first ? first.status !== 'queued' : standingOf(this.#store, thread).length === 0) return;
    }
    (this.#open.get(thread) ?? (await this.#openSession(thread))).live.work();
  }

  async #openSession(thread: string, viewer?: Viewer, attachment?: Attachment): Promise<Entry> {
    const [home, store, log] = [this.#home, this.#store, this.#log];
    if (this.#stopping) throw new HermesError('busy', 'The gateway is stopping.');
    const session = store.tipOf(thread);
    const fixed = session && fixedSettingsOf(session);
    if (!session || !fixed) throw new HermesError('not-found', `There is no session "${thread}" to attach to.`);
    const viewers = new Set<Viewer>();
    const witness = { viewer };
    const onNotice = (notice: Notice): void => {
      if (notice.level === 'warning') log('warning', `Session ${thread}: ${notice.message}`);
      for (const one of witness.viewer ? [witness.viewer] : viewers) one.send({ event: 'notice', notice });
      this.onEvent(thread, { event: 'notice', notice });
    };
    const own = isolated(home, { ignoreUserConfig: fixed.ignore_user_config, safeMode: fixed.safe_mode });
    const [settings, variables] = await Promise.all([loadSettings(own, () => {}), loadEnvFile(home)]);
    const context: SessionContext = {
      model:
        attachment?.model?.model === session.model
          ? attachment.model
          : fixedModel(session, fixed, {}, { settings, variables }),
      ...{ home, settings, store, secrets: [] },
      warn: (message) => onNotice({ level: 'warning', message }),
    };
    const where = { home: home.root, profile: home.profile ?? undefined };
    const folder = await returnToFolder(context, session, {
      ...where,
      onNotice,
      setupMarker: attachment?.created?.setupMarker,
    });
    witness.viewer = undefined;
    const onRest = (): void => {
      this.rest(thread).catch((error: unknown) =>
        log('error', `Session ${thread} could not be closed: ${messageOf(error)}`),
      );
    };
    const isNew = attachment?.created !== undefined;
    const onEvent = (event: GatewayEvent): void => this.onEvent(thread, event);
    const entry = {
      witness,
      live: new LiveSession({ context, session, folder, viewers, isNew, log, onRest, onEvent }),
    };
    this.#open.set(thread, entry);
    return entry;
  }

  async #closeIfIdle(thread: string, viewer?: Viewer, parting: Parting = {}): Promise<LaneResult | null> {
    const entry = this.#open.get(thread);
    if (this.#stopping || !entry?.live.isIdle) return null;
    this.#open.delete(thread);
    entry.witness.viewer = viewer;
    const result = await entry.live.close(parting);
    if (result.cleanup) {
      const { removed, reason } = result.cleanup;
      this.#log('info', `Session ${thread}: ${removed ? 'removed' : 'kept'} ${result.path} (${reason}).`);
    }
    return result;
  }

  /** Every tree stays, since its viewers may come back. */
  async stop(): Promise<void> {
    this.#stopping = true;
    const threads = new Set([...this.#open.keys(), ...this.#lines.keys()]);
    await Promise.allSettled(
      [...threads].map((thread) =>
        this.#inLine(thread, async () => this.#open.get(thread)?.live.close({ keepTree: true, keepSession: true })),
      ),
    );
  }
}
