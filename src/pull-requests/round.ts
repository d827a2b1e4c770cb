/**
 * One round on a pull request: a turn of the lane's agent or a sync, then the check, the push and the replies. Each step
 * is recorded or can be repeated, so a round that was cut short is finished and never doubled.
 */

import { messageOf } from '../base/errors.js';
import { randomHex, readIfAny } from '../base/files.js';
import { count, firstFew } from '../base/text.js';
import type { Drivers } from '../drivers/drivers.js';
import { sendTo } from '../follow-up/actions.js';
import type { Forge } from '../forge/forge.js';
import { shortOid } from '../git/refs.js';
import { hasSynced, syncLane } from '../land/sync.js';
import { AT_ROUND_LIMIT, followingChanged, followingOf, MOST_IN_ALL } from '../lane/following.js';
import { readOverview } from '../lane/overview.js';
import { type Following, isGood, type LaneRecord } from '../lane/record.js';
import { readUnsavedWork } from '../lane/uncommitted.js';
import { addEvents } from '../lane/write-log.js';
import type { Destination } from '../publish/destination.js';
import { openPullRequest } from '../publish/open.js';
import { laneFiles } from '../worktree/lane-files.js';
import { askForPerson, promptFor, replyFrom } from './messages.js';
import { markOf, type News, readNews } from './news.js';
import { NotFit, pushChecked } from './publish.js';
import { NotTakenIn, type RecordedLane, reread, takeIn, withItsBranch } from './take-in.js';

const MOST_ROUNDS = 3;
/** By the server or by a hook. Any other failure may be an outage. */
const REFUSED_PUSH = /\[remote rejected]|failed to push some refs/;

export interface FollowEvent {
  name: string;
  event:
    | 'started'
    | 'opened'
    | 'ci-failed'
    | 'review'
    | 'conflict'
    | 'taken-in'
    | 'retargeted'
    | 'reopened'
    | 'pushed'
    | 'round-failed'
    | 'needs-person'
    | NonNullable<Following['ended']>;
  /** A sentence, less the lane's name. */
  detail: string;
}

export interface FollowContext {
  drivers: Drivers;
  forge: Forge;
  destination: Destination;
  report(event: FollowEvent): void;
}

/** The branch that a pull request goes to, and whether the two conflict. */
export interface BaseState {
  branch: string;
  tip: string;
  conflicts: boolean;
}

type Round = NonNullable<Following['round']>;

const answersCi = ({ keys }: Round): boolean => keys.some((key) => key.startsWith('ci '));

const conflictKeyOf = ({ pushed }: LaneRecord): string => `conflict ${pushed}`;

export const needsSync = (record: LaneRecord, base: BaseState | undefined): boolean =>
  base !== undefined &&
  (record.following?.needs_sync === true ||
    (base.conflicts && !record.following?.handled.includes(conflictKeyOf(record))));

export const hasWork = (record: LaneRecord, { keys, pull, look }: News, base: BaseState | undefined): boolean => {
  const { round, rounds, stuck } = followingOf(record);
  const isMended = look?.ci === 'passed' && (rounds > 0 || stuck?.startsWith('CI') === true);
  const hasMoved = pull !== undefined && (pull.head.commit !== record.pushed || pull.base !== record.pull?.base);
  return keys.length > 0 || round !== undefined || hasMoved || isMended || needsSync(record, base);
};

/** The caller holds the lane's pull-request lock, and nobody works in the lane. */
export class Rounds {
  readonly #context: FollowContext;
  readonly #name: string;
  readonly #signal: AbortSignal;
  #lane!: RecordedLane;

  constructor(context: FollowContext, name: string, signal: AbortSignal) {
    [this.#context, this.#name, this.#signal] = [context, name, signal];
  }

  get #following(): Following {
    return followingOf(this.#lane.record);
  }

  async #reread(): Promise<LaneRecord> {
    this.#lane = await reread(this.#context.drivers.workspace, this.#name);
    return this.#lane.record;
  }

  #save(change: Partial<Following>): void {
    const event = followingChanged(this.#lane.record, change);
    if (JSON.stringify(event.following) !== JSON.stringify(this.#following))
      addEvents(this.#context.drivers.workspace, this.#lane.record, event);
  }

  #report(event: FollowEvent['event'], detail: string): void {
    this.#context.report({ name: this.#name, event, detail });
  }

  /** At most one round. */
  async act(base: BaseState | undefined): Promise<void> {
    const { drivers, forge } = this.#context;
    const { workspace } = drivers;
    const { status } = await this.#reread();
    const cut = this.#following.round;
    const wasTold = cut && readIfAny(laneFiles(workspace.repo, this.#name).text)?.includes(cut.id);
    if (cut && (cut.answer !== undefined || (wasTold && status !== 'cancelled'))) return this.#finish(cut);

    let news = await readNews(workspace.repo, forge, this.#lane.record);
    const { pull } = this.#lane.record;
    if (!news.pull || !pull || news.ended) return;
    if (news.pull.base !== pull.base)
      return addEvents(workspace, this.#lane.record, { type: 'published', pull: { ...pull, base: news.pull.base } });
    const isOurs = cut !== undefined || !(await this.#hasOthersWork());
    if (news.pull.head.commit !== this.#lane.record.pushed) {
      if (!(await this.#takeIn(pull.remote, isOurs))) return;
      news = await readNews(workspace.repo, forge, this.#lane.record);
      if (news.keys.length === 0) return;
    }
    const isSync = news.keys.length === 0 && needsSync(this.#lane.record, base);
    if (news.keys.length === 0 && !isSync) {
      const isMended = news.look?.ci === 'passed' && {
        rounds: 0,
        ...(this.#following.stuck?.startsWith('CI') && { stuck: undefined }),
      };
      return this.#save({ round: undefined, ...(cut && { left_at: this.#lane.head ?? undefined }), ...isMended });
    }
    if (!isOurs) return this.#waitForPerson('it has work that is not pushed, so what is new on its pull request waits');
    if ((this.#following.total ?? 0) >= MOST_IN_ALL) return this.#stopAtLimit();
    // A comment after we gave up is the person that we asked for.
    if (this.#following.stuck && news.threads.length > 0) this.#save({ rounds: 0 });
    const round: Round = {
      ...{ id: randomHex(12), from: this.#lane.record.pushed, is_ci: news.threads.length === 0 && !isSync },
      keys: isSync ? [conflictKeyOf(this.#lane.record)] : news.keys,
      threads: news.threads.map(({ comments }) => comments[0]?.id ?? ''),
    };
    // CI's own account may comment on each failure, so a comment beside one gives no further round.
    if (answersCi(round) && this.#following.rounds >= MOST_ROUNDS) {
      const passedOver = round.is_ci ? '' : ', and the newest comments were not acted on';
      return this.#giveUp(round, `CI still fails after ${MOST_ROUNDS} rounds${passedOver}`);
    }
    this.#lane = await withItsBranch(workspace, this.#lane);
    return isSync ? this.#sync(round, base as BaseState) : this.#turn(round, news, cut !== undefined);
  }

  /** A round would commit and push whatever a person has begun there. */
  async #hasOthersWork(): Promise<boolean> {
    const { record, head, tree } = this.#lane;
    if (tree && (await readUnsavedWork(this.#context.drivers.workspace.repo, record, tree)).length > 0) return true;
    return ![record.pushed, this.#following.left_at].includes(head ?? record.head);
  }

  async #takeIn(remote: string, isOurs: boolean): Promise<boolean> {
    const { drivers } = this.#context;
    try {
      const lane = await withItsBranch(drivers.workspace, this.#lane);
      const { tookIn, tip } = await takeIn(drivers, remote, lane, { fix: isOurs, signal: this.#signal });
      await this.#reread();
      if (!tookIn) return true;
      this.#save({ rounds: 0, total: undefined, stuck: undefined, left_at: (isOurs && this.#lane.head) || undefined });
      this.#report('taken-in', `took in ${shortOid(tip ?? '')}, which somebody pushed`);
      return true;
    } catch (error) {
      await this.#reread();
      if (!(error instanceof NotTakenIn)) throw error;
      this.#waitForPerson(error.message);
      return false;
    }
  }

  async #turn(round: Round, news: News, wasCut: boolean): Promise<void> {
    const { failed, threads } = news;
    const { reason, status } = this.#lane.record;
    const note = wasCut
      ? 'Your turn on this was cut short. Look at what is in your folder now, and finish it.'
      : status === 'failed'
        ? `Your last try failed: ${reason}.`
        : undefined;
    const text = `${await promptFor(news, note)} (Round ${round.id})`;
    this.#save({ round, stuck: undefined });
    if (failed.length > 0)
      this.#report('ci-failed', `CI failed in ${firstFew(failed.map(({ name }) => name))}, which goes to its agent`);
    if (threads.length > 0) this.#report('review', `its agent gets ${count(threads.length, 'thread')} of the review`);
    const { outcome, ending, error } = await sendTo(this.#context.drivers, this.#lane, text, { signal: this.#signal });
    this.#signal.throwIfAborted();
    await this.#reread();
    if (ending.status === 'cancelled') return this.#giveUp(round, 'its agent was stopped');
    // The model was never reached, so this was no round.
    if (ending.status === 'failed' && !outcome?.steps) {
      this.#save({ round: undefined, left_at: this.#lane.head ?? undefined });
      throw error ?? new Error(ending.reason);
    }
    return this.#finish(round);
  }

  async #sync(round: Round, { branch, tip, conflicts }: BaseState): Promise<void> {
    const { drivers } = this.#context;
    this.#save({ round, stuck: undefined });
    this.#report('conflict', `${conflicts ? 'it conflicts with' : 'it now goes to'} ${branch}, which is merged in`);
    const target = { trunk: branch, tip, overview: await readOverview(drivers.workspace) };
    const synced = await syncLane(drivers, this.#lane, target, { strategy: 'merge', fix: true, signal: this.#signal });
    this.#signal.throwIfAborted();
    await this.#reread();
    return hasSynced(synced) ? this.#finish({ ...round, answer: '' }) : this.#fail(round, synced.reason);
  }

  async #finish(begun: Round): Promise<void> {
    const { drivers, destination } = this.#context;
    const { status, reason, answer } = this.#lane.record;
    if (begun.answer === undefined && !isGood(status)) return this.#fail(begun, reason ?? 'its turn failed');
    const round = { ...begun, answer: begun.answer ?? answer ?? '' };
    this.#save({ round });
    try {
      await pushChecked(drivers, destination, this.#name, { fix: true, signal: this.#signal });
    } catch (error) {
      await this.#reread();
      if (error instanceof NotFit || error instanceof NotTakenIn) return this.#fail(round, messageOf(error));
      if (!REFUSED_PUSH.test(messageOf(error))) throw error;
      // The agent's part is done, so only the push is tried again.
      this.#save({ rounds: this.#following.rounds + 1 });
      if (this.#following.rounds >= MOST_ROUNDS) return this.#giveUp(round, messageOf(error));
      throw error;
    }
    const record = await this.#reread();
    const commit = record.pushed === round.from ? undefined : record.pushed;
    if (round.is_ci && !commit) return this.#giveUp(round, 'CI fails, and its agent has changed nothing', round.answer);
    await this.#reply(round, commit);
    // It would open another if this one had been closed meanwhile.
    if (commit && (await this.#context.forge.pullRequest(record.pull?.number ?? 0)).state === 'open')
      await openPullRequest(drivers, destination, record);
    this.#close(round, { rounds: this.#following.rounds + Number(answersCi(round)) });
    if (commit) this.#report('pushed', `pushed ${shortOid(commit)}`);
  }

  #close({ keys }: Round, more: Partial<Following>): void {
    // Those of CI and conflicts name a commit, and matter only while it is the head.
    const isLive = (key: string): boolean => !key.includes(' ') || key.split(' ')[1] === this.#lane.record.pushed;
    const handled = [...new Set([...this.#following.handled, ...keys])].filter(isLive);
    const isSync = keys[0]?.startsWith('conflict ');
    this.#save({
      handled,
      total: (this.#following.total ?? 0) + 1,
      round: undefined,
      left_at: this.#lane.head ?? undefined,
      ...(isSync && { needs_sync: undefined }),
      ...more,
    });
  }

  /** Each only if it is not there yet. */
  async #post(posts: { id: string; body: string; to?: string }[]): Promise<void> {
    const [{ forge, drivers }, number] = [this.#context, this.#lane.record.pull?.number ?? 0];
    const threads = posts.length > 0 ? await forge.threads(number) : [];
    for (const { id, body, to } of posts) {
      if (threads.some(({ comments }) => comments.some((one) => one.body.includes(markOf(id))))) continue;
      const thread = threads.find(({ comments }) => comments.some((one) => one.id === to));
      await forge.reply(number, `${drivers.redact(body)}\n\n${markOf(id)}`, thread);
    }
  }

  #reply({ id, threads, answer = '' }: Round, commit: string | undefined): Promise<void> {
    const replies = threads.map((to, at) => ({ to, id: `${id}.${at}`, body: replyFrom(answer, at, commit) }));
    const [onLines, rest] = [true, false].map((wanted) =>
      replies.filter(({ to }) => to.startsWith('line-') === wanted),
    );
    const whole = [...new Set(rest?.map(({ body }) => body))].join('\n\n').slice(0, 60_000).toWellFormed();
    return this.#post([...(onLines ?? []), ...(whole ? [{ id, body: whole }] : [])]);
  }

  /** Its events stay new, so the next look tries them again. */
  async #fail(round: Round, reason: string): Promise<void> {
    const rounds = this.#following.rounds + 1;
    if (rounds >= MOST_ROUNDS) return this.#giveUp(round, `${MOST_ROUNDS} rounds have failed. The last: ${reason}`);
    this.#save({ rounds, round: undefined, left_at: this.#lane.head ?? undefined });
    this.#report('round-failed', `round ${rounds} of ${MOST_ROUNDS} failed: ${reason}`);
  }

  async #giveUp(round: Round, reason: string, answer = ''): Promise<void> {
    const stuck = this.#context.drivers.redact(reason);
    const body = askForPerson('a comment or a push', stuck, answer);
    await this.#post([{ id: `stuck.${round.from}.${round.threads.at(-1) ?? 'none'}`, body }]);
    this.#close(round, { stuck, rounds: MOST_ROUNDS });
    this.#report('needs-person', stuck);
  }

  /** Its events stay new. */
  async #stopAtLimit(): Promise<void> {
    if (this.#following.stuck === AT_ROUND_LIMIT) return;
    const body = askForPerson('a push, or `hermes pr` on its machine', AT_ROUND_LIMIT);
    await this.#post([{ id: `limit.${this.#lane.record.pushed}`, body }]);
    this.#waitForPerson(AT_ROUND_LIMIT);
  }

  #waitForPerson(stuck: string): void {
    if (this.#following.stuck === stuck) return;
    this.#save({ stuck });
    this.#report('needs-person', stuck);
  }
}
