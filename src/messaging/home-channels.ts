/** Tells the home channels of lanes that need a person, and of runs that have ended. It reads the lanes' own records. */
import path from 'node:path';
import { listLanes } from '../api/lanes.js';
import { exists, lstatIfAny } from '../base/files.js';
import { count, dollars, MINUTE_MS } from '../base/text.js';
import { tally } from '../batch/report.js';
import { nameOfTarget, type Target } from '../config/platforms.js';
import { readLandings } from '../land/progress.js';
import { readRecords } from '../lane/read-log.js';
import { isBusy, type LaneRecord } from '../lane/record.js';
import { sendAnswer } from '../lane/requests.js';
import type { LaneInfo } from '../lane/status.js';
import { describeForPhone } from '../print/lane-view.js';
import { chatSessionOf } from '../session/chats.js';
import { bold, type Outgoing, plain } from '../session/outbox.js';
import { knownRepositories } from '../worktree/known-repos.js';
import { lanesFolder, lastWriteTo } from '../worktree/lane-files.js';
import { openWorkspace, type Workspace } from '../worktree/workspace.js';
import type { ChatQuestions, OpenQuestion } from './questions.js';
import type { Shared } from './shared.js';

/** A run may go on to land its lanes, or to retry them. */
const QUIET_MS = 3000;
/** Somebody at a terminal gets this long to answer first. */
const TERMINAL_MS = MINUTE_MS;
/** In each repository, outside runs. What comes meanwhile is gathered. */
const BETWEEN_MESSAGES_MS = MINUTE_MS;
const MOST_QUESTIONS = 3;
const MOST_NAMED = 8;
const SINCE = 'home-channel-since';

interface Watched {
  workspace: Workspace;
  changedAt?: number;
  /** Something may yet change, or be told, with no file being added. */
  isActive: boolean;
  /** By the question's id and the chat. */
  asked: Map<string, OpenQuestion>;
  saidAt: number;
  lookAt: number;
}

const stampOf = ({ state, ended_at, set_aside, following }: LaneRecord): string =>
  [state, ended_at, Boolean(set_aside), following?.stuck?.slice(0, 40)].join();

export class HomeChannels {
  readonly #shared: Shared;
  readonly #questions: ChatQuestions;
  readonly #watched = new Map<string, Watched | { lookAt: number }>();

  constructor(shared: Shared, questions: ChatQuestions) {
    [this.#shared, this.#questions] = [shared, questions];
  }

  /** What had ended before there was a home channel is no news. */
  async look(homes: readonly Target[]): Promise<void> {
    const { store, home, log, explain } = this.#shared;
    const stored = store.recall<number | null>(SINCE) ?? null;
    const since = homes.length > 0 ? (stored ?? Date.now()) : null;
    if (since !== stored) store.remember(SINCE, since);
    if (since === null) return;
    for (const repo of knownRepositories(home).filter(exists)) {
      const [known, began] = [this.#watched.get(repo), Date.now()];
      if (known && known.lookAt > began) continue;
      try {
        const open = (): Promise<Workspace> =>
          openWorkspace({ repo, home: home.root, profile: home.profile ?? undefined });
        const watched =
          known && 'workspace' in known
            ? known
            : { workspace: await open(), isActive: true, asked: new Map(), saidAt: 0, lookAt: 0 };
        this.#watched.set(repo, watched);
        await this.#lookAt(watched, homes, since);
        // However many lanes there are, this takes a twentieth of the time at most.
        watched.lookAt = Date.now() + Math.min(19 * (Date.now() - began), MINUTE_MS / 4);
      } catch (error) {
        this.#watched.set(repo, { ...this.#watched.get(repo), lookAt: began + 10 * MINUTE_MS });
        log('warning', `The lanes of ${repo} cannot be watched: ${explain(error)}`);
      }
    }
  }

  async #lookAt(watched: Watched, homes: readonly Target[], since: number): Promise<void> {
    const { repo } = watched.workspace;
    const changedAt = lstatIfAny(lanesFolder(repo))?.mtimeMs;
    if (changedAt === watched.changedAt && !watched.isActive) return;
    const records = (await readRecords(repo)).filter(({ kind }) => kind !== 'subagent');
    this.#ask(watched, records, homes);
    const isHeldBack = await this.#tell(
      watched,
      records.filter(({ kind }) => kind !== 'attempt'),
      homes,
      since,
    );
    const isRecent = Date.now() - (changedAt ?? 0) < QUIET_MS;
    Object.assign(watched, {
      changedAt,
      isActive: isHeldBack || isRecent || records.some(({ state }) => isBusy(state)),
    });
  }

  /** A few at a time. The next comes when one is answered. */
  #ask({ workspace, asked }: Watched, records: readonly LaneRecord[], homes: readonly Target[]): void {
    const { sessions } = this.#shared;
    for (const [key, question] of asked) {
      if (records.some((record) => record.question?.id === question.id)) continue;
      this.#questions.close(question);
      asked.delete(key);
    }
    for (const { name, question, session } of records) {
      const patience = session && sessions.viewersOf(session) > 0 ? TERMINAL_MS : 0;
      if (!question || Date.now() - lastWriteTo(workspace.repo, name) < patience) continue;
      if (session && sessions.find(session)?.isInChat) continue;
      for (const chat of homes) {
        const [key, open] = [`${question.id} ${nameOfTarget(chat)}`, this.#questions.in(chat)];
        // A command of this chat may have asked it already.
        const isThere = open.some(({ lane, text }) => lane === name && text === question.text);
        if (asked.has(key) || isThere || open.length >= MOST_QUESTIONS) continue;
        const lane = `${name} (${path.basename(workspace.repo.root)})`;
        const settle = (answer: string): Promise<unknown> => sendAnswer(workspace, name, answer, question.id);
        asked.set(key, this.#questions.show({ ...question, chat, lane, settle }));
      }
    }
  }

  /** Returns whether some news has to wait. */
  async #tell(
    watched: Watched,
    records: readonly LaneRecord[],
    homes: readonly Target[],
    since: number,
  ): Promise<boolean> {
    const [{ store, home, say, sessions }, { repo }] = [this.#shared, watched.workspace];
    const key = `home-channel-${repo.root}`;
    const told = new Map(Object.entries(store.recall<Record<string, string>>(key) ?? {}));
    const quietFor = ({ name }: LaneRecord): number => Date.now() - lastWriteTo(repo, name);
    const isAtRest = (record: LaneRecord): boolean =>
      record.state === 'waiting-for-approval'
        ? !record.question && quietFor(record) > TERMINAL_MS
        : !isBusy(record.state) && quietFor(record) > QUIET_MS;
    const changed = records.filter(
      (one) => told.get(one.name) !== stampOf(one) && lastWriteTo(repo, one.name) >= since,
    );
    if (changed.length === 0) return false;
    if ((await readLandings(repo))[0]?.is_over === false) return true;

    const isOfRun = (one: LaneRecord): boolean =>
      one.run !== undefined && /^(cancelled|$)/.test(told.get(one.name) ?? '');
    const runs = [...new Set(changed.filter(isOfRun).map(({ run }) => run?.id))]
      .map((id) => records.filter(({ run }) => run?.id === id))
      .filter((lanes) => lanes.every((one) => !isBusy(one.state) && isAtRest(one)));
    const mayTell = Date.now() - watched.saidAt > BETWEEN_MESSAGES_MS;
    const others = changed.filter((one) => mayTell && !isOfRun(one) && isAtRest(one) && !runs.flat().includes(one));
    if (runs.length + others.length === 0) return true;

    const { lanes } = await listLanes({ repo: repo.root, home: home.root, profile: home.profile ?? undefined });
    const infoOf = (chosen: readonly LaneRecord[]): LaneInfo[] =>
      lanes.filter(({ name }) => chosen.some((one) => one.name === name));
    const isNews = ({ state, reason, session }: LaneRecord): boolean =>
      (state !== 'cancelled' || reason === 'its process died') &&
      !(session && (sessions.viewersOf(session) > 0 || chatSessionOf(store, session)));
    const [project, needy] = [
      path.basename(repo.root),
      infoOf(others.filter(isNews)).filter(({ needs_person }) => needs_person),
    ];
    const messages = runs.map((run) => digestOf(project, run, infoOf(run)));
    if (needy.length > 0) {
      messages.push(listing(`${count(needy.length, 'lane needs', 'lanes need')} you in ${project}`, [], needy));
      watched.saidAt = Date.now();
    }
    for (const one of [...runs.flat(), ...others]) told.set(one.name, stampOf(one));
    store.atomically(() => {
      for (const chat of homes) for (const message of messages) say(chat, message);
      store.remember(
        key,
        Object.fromEntries(records.flatMap(({ name }) => (told.has(name) ? [[name, told.get(name)]] : []))),
      );
    });
    return changed.some((one) => told.get(one.name) !== stampOf(one));
  }
}

function listing(title: string, lines: string[], lanes: readonly LaneInfo[]): Outgoing {
  const named = lanes.length > 0 ? ['', ...describeForPhone(lanes, MOST_NAMED)] : [];
  return { spans: [bold(title), plain(['', ...lines, ...named].join('\n'))] };
}

function digestOf(project: string, run: readonly LaneRecord[], lanes: readonly LaneInfo[]): Outgoing {
  const ends = run.map(({ state, status, set_aside }) => ({
    status: state === 'landed' ? 'landed' : set_aside ? 'set aside' : (status ?? state),
  }));
  const cost = run.reduce((sum, { usage }) => sum + (usage.cost_usd ?? 0), 0);
  const ready = lanes.filter(({ needs_person, next }) => !needs_person && next?.startsWith('hermes land '));
  return listing(
    `A run in ${project} has ended`,
    [
      `${tally(ends)}.${cost > 0 ? ` It cost ${dollars(cost)}.` : ''}`,
      ...(ready.length > 0
        ? [`${count(ready.length, 'lane is', 'lanes are')} ready to land. See /lanes, or /land --all.`]
        : []),
    ],
    lanes.filter(({ needs_person }) => needs_person),
  );
}
