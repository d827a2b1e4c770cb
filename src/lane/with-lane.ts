/**
 * The one life cycle of a lane: open a tree, prepare it, record, drive, commit, check, leave. Sessions, hosted commands,
 * other agents, runs, subagents, `land --fix` and jobs all go through it, and differ only in their options and driver.
 */

import { messageOf } from '../base/errors.js';
import { cleanAt } from '../checkpoint/capture.js';
import { checkpointTurn } from '../checkpoint/turns.js';
import { loadRedactor, type SecretSources } from '../extension/secrets.js';
import { clearTreeLocks } from '../git/lock-files.js';
import type { Registration } from '../git/registrations.js';
import { mainFolder } from '../git/repository.js';
import type { LaneResult } from '../lifecycle/leave.js';
import { type OpenTree, openNewTree, openTree, type TreeOptions } from '../lifecycle/open-tree.js';
import { prepareTree } from '../lifecycle/prepare.js';
import { reopenTree } from '../lifecycle/reopen.js';
import { markRun, type RunMarker } from '../process/leftovers.js';
import { ownerName } from '../session/owners.js';
import type { Base } from '../worktree/base.js';
import { makeNamedTree } from '../worktree/create.js';
import { forgetLane } from '../worktree/lane-files.js';
import { newTreeId, readTreeRecord } from '../worktree/tree-record.js';
import type { Workspace } from '../worktree/workspace.js';
import type { Driver, Outcome } from './driver.js';
import type { Work } from './job.js';
import { hasLiveHost } from './live-host.js';
import { isTreeOf } from './overview.js';
import { readRecord } from './read-log.js';
import { type Ending, isBusy, isGood, type LaneRecord, newRecord } from './record.js';
import { LaneRecorder } from './recorder.js';
import { endingAfter, workInTree } from './work.js';

type Described = Pick<LaneRecord, 'kind' | 'agent'>;

/** A lane whose record comes first. Its tree is made, or opened again, from that. The caller ends the recorder. */
interface Recorded {
  recorder: LaneRecorder;
  base: Base;
  /** On a worker: the base is another clone's to keep. */
  borrowed?: boolean;
  sparse?: readonly string[];
  /** Whether the tree is judged afterwards. By default only one with no commits is, since any other would stay. */
  judge?: boolean;
}

export interface LaneOptions extends Work {
  workspace: Workspace;
  /**
   * `new` is a tree as for `hermes -w`. `open` is a session's, which outlasts the turn; it is a guest there unless it
   * `isOwn`. Either gives the lane its name.
   */
  tree: Recorded | (Described & ({ new: TreeOptions } | { open: OpenTree; isOwn: boolean }));
  secrets?: Omit<SecretSources, 'dirs'>;
  /** Somebody waits for this one lane, so its notices and questions go to them too. */
  isWatched?: boolean;
  /** Called once the tree is open, and may change what is to be done there. */
  before?(open: OpenTree, recorder: LaneRecorder): Promise<Partial<Work>>;
}

export interface EndedLane<T> {
  ending: Ending;
  /** Of its driver's last turn. */
  outcome?: T;
  /** What was thrown, if that ended it. */
  error?: unknown;
  /** If its tree was judged. */
  left?: LaneResult;
}

/** Never throws. */
export async function withLane<T extends Outcome>(options: LaneOptions, driver: Driver<T>): Promise<EndedLane<T>> {
  const lane = new Lane(options);
  const ended: Partial<EndedLane<T>> = {};
  const began = Date.now();
  try {
    lane.signal.throwIfAborted();
    const { open, recorder } = await lane.enter();
    try {
      const notice = options.checkOnly ? undefined : await lane.checkpoint(open);
      const work = { ...options, notice, ...(await options.before?.(open, recorder)) };
      const onOutcome = (outcome: T): unknown => Object.assign(ended, { outcome });
      ended.ending = await workInTree(
        { ...work, workspace: lane.workspace, open, recorder, signal: lane.signal },
        driver,
        onOutcome,
      );
    } finally {
      await driver.close?.();
      ended.left = await lane.leave(open, ended.outcome);
    }
  } catch (error) {
    Object.assign(ended, { error, ending: endingAfter(error, lane.signal) });
  }
  const ending = { ...lane.endingAfterTurn(ended.ending as Ending), took_ms: Date.now() - began };
  if (!('recorder' in options.tree)) lane.recorder?.end(ending);
  return { ...ended, ending };
}

/** For a caller that wants its driver's outcome or an error, and with a `new` tree what became of that. */
export function resultOf<T>({ outcome, error, left }: EndedLane<T>): T & LaneResult {
  if (!outcome) throw error;
  return { ...outcome, ...(left as LaneResult) };
}

/** What each process has warned its user of, for lanes whose other notices go only to their logs. */
const warned = new WeakMap<Workspace['tell'], Set<string>>();

class Lane {
  recorder: LaneRecorder | undefined;
  readonly signal: AbortSignal;
  /** What is told here goes to the lane's log. */
  readonly workspace: Workspace;
  readonly #options: LaneOptions;
  readonly #stopped = new AbortController();
  readonly #setup: RunMarker = markRun();
  #output: ReturnType<LaneRecorder['output']> | undefined;
  #isAdopted = false;
  #isNew = false;
  /** How a lane of a run stood before a session took a turn in its tree. */
  #earlier: LaneRecord | undefined;

  constructor(options: LaneOptions) {
    const { workspace, tree, signal } = options;
    this.#options = options;
    this.signal = AbortSignal.any([this.#stopped.signal, ...(signal ? [signal] : [])]);
    const tell: Workspace['tell'] = (...notice) => this.#tell(...notice);
    this.workspace = {
      ...workspace,
      tell,
      ...('recorder' in tree && !options.isWatched && { approveHook: undefined }),
    };
    if ('recorder' in tree) this.#use(tree.recorder);
  }

  #use(recorder: LaneRecorder): void {
    [this.recorder, this.#output] = [recorder, recorder.output()];
    const stop = (): void => this.#stopped.abort(recorder.signal.reason);
    if (recorder.signal.aborted) stop();
    else recorder.signal.addEventListener('abort', stop);
  }

  #tell(...[level, message]: Parameters<Workspace['tell']>): void {
    const { workspace, tree } = this.#options;
    if (level === 'output') this.#output?.add(message);
    else if (level !== 'progress') {
      this.#output?.end();
      this.recorder?.log(message);
    }
    const said = warned.get(workspace.tell) ?? new Set();
    warned.set(workspace.tell, said);
    if (!('recorder' in tree) || this.#options.isWatched) workspace.tell(level, message);
    else if (level === 'warning' && said.size < said.add(message).size)
      workspace.tell(level, tree.recorder.redact(message));
  }

  async enter(): Promise<{ open: OpenTree; recorder: LaneRecorder }> {
    const { tree: wanted } = this.#options;
    let open: OpenTree;
    if ('recorder' in wanted) open = await this.#openOwnTree(wanted);
    else if ('open' in wanted) {
      open = wanted.open;
      await this.#recordAt(open.tree, wanted, wanted.isOwn ? open.tree.base : undefined);
    } else {
      this.#isNew = !wanted.new.carry;
      const onCreated = (tree: OpenTree['tree']): Promise<void> => this.#recordAt(tree, wanted, tree.base);
      open = await openTree(this.workspace, { ...wanted.new, signal: this.signal }, { setup: this.#setup, onCreated });
    }
    const { tree } = open;
    const recorder = this.recorder as LaneRecorder;
    try {
      await this.#learnSecrets(recorder, tree);
      const branch = 'recorder' in wanted ? recorder.record.branch : (tree.branch ?? recorder.record.branch);
      // What a session or its user has left running is not the lane's to stop.
      const marker = 'open' in wanted ? undefined : open.marker;
      recorder.add({ type: 'opened', branch, tree_id: readTreeRecord(tree.adminDir).id, marker });
      await clearTreeLocks(this.workspace.repo.commonDir, tree);
    } catch (error) {
      await this.leave(open);
      throw error;
    }
    return { open, recorder };
  }

  /** A tree that was checked out just now, and in which nothing has run, need not be looked at. */
  checkpoint({ tree }: OpenTree): Promise<string | undefined> {
    const isUntouched = this.#isNew && !this.workspace.repoSettings?.setup.length;
    return checkpointTurn(this.workspace, tree, isUntouched && tree.head ? cleanAt(tree.head, tree.branch) : undefined);
  }

  async #learnSecrets(recorder: LaneRecorder, { path }: Registration): Promise<void> {
    const { workspace, secrets } = this.#options;
    recorder.redact = await loadRedactor(workspace, { ...secrets, dirs: [mainFolder(workspace.repo), path] });
  }

  async #start(recorder: LaneRecorder, facts: Pick<LaneRecord, 'base' | 'tree_id'>): Promise<void> {
    // Those of a process that died.
    for (const token of recorder.record.markers ?? []) await markRun(token).stopLeftovers();
    recorder.add({ type: 'started', ...facts, owner: await ownerName(), markers: [this.#setup.token] });
    recorder.doing('setting up');
  }

  /** Carries on with the tree's lane, or begins one. A turn goes unrecorded if another process has the lane, or the disk is full. */
  async #recordAt(tree: Registration, { kind, agent }: Described, base: Base | undefined): Promise<void> {
    const { workspace } = this.#options;
    const { repo } = workspace;
    if (this.recorder) {
      this.recorder.close();
      forgetLane(repo, this.recorder.record.name);
    }
    const earlier = await readRecord(repo, tree.name).catch(() => undefined);
    const own = earlier && isTreeOf(earlier, tree) ? earlier : undefined;
    this.#earlier = own?.spec && { ...own };
    const isTaken = (own && isBusy(own.state)) || (await hasLiveHost(own)) || tree.name.includes('/');
    const recorder = new LaneRecorder(
      workspace,
      isTaken || !own ? { ...newRecord(tree.name, kind, repo.branchPrefix), agent, base } : own,
    );
    try {
      if (!isTaken && !own) forgetLane(repo, tree.name);
      if (!isTaken) recorder.open();
    } catch (error) {
      workspace.tell('warning', `${tree.name} will have no log: ${messageOf(error)}`);
    }
    this.#use(recorder);
    await this.#learnSecrets(recorder, tree);
    await this.#start(recorder, { tree_id: readTreeRecord(tree.adminDir).id });
  }

  async #openOwnTree({ recorder, base, borrowed, sparse }: Recorded): Promise<OpenTree> {
    const [{ workspace, signal }, setup] = [this, this.#setup];
    const { name, tree, branch, phase, created_at: since, tree_id } = recorder.record;
    this.#isAdopted = phase === 'adopted';
    const isNew = phase === undefined && !recorder.record.status && !recorder.record.head && !tree_id;
    const id = tree_id ?? newTreeId();
    await this.#start(recorder, { base, tree_id: id });
    recorder.log(isNew ? `[started from ${base.description}]` : '[continued]');
    if (isNew) {
      this.#isNew = true;
      const order = { name: tree, id, base, borrowed, sparse, signal };
      return openNewTree(workspace, (useSpares) => makeNamedTree(workspace, order, useSpares), { setup, signal });
    }
    const reason = `the lane ${name}`;
    const wanted = { name: tree, id: tree_id, branch, base, anew: base, since, sparse, signal, reason };
    const open = await reopenTree(workspace, { ...wanted, setupMarker: setup.token });
    if (phase !== 'setup') return open;
    await prepareTree(workspace, open.tree, { env: open.env, signal }).catch(async (error: unknown) => {
      await open.release();
      throw error;
    });
    return open;
  }

  /** To ask a failed lane a question does not mend it. */
  endingAfterTurn(ending: Ending): Ending {
    const { status, reason, head } = this.#earlier ?? {};
    return status &&
      !isGood(status) &&
      isGood(ending.status) &&
      (head ?? this.#earlier?.base?.commit) === this.recorder?.record.head
      ? { status, reason }
      : ending;
  }

  async leave(open: OpenTree, outcome?: Outcome): Promise<LaneResult | undefined> {
    const { tree } = this.#options;
    if ('open' in tree) return undefined;
    if ('new' in tree) {
      if (outcome?.steps === 0) open.neverStarted();
      return open.end();
    }
    const { judge = tree.recorder.record.head === tree.base.commit && !this.#isAdopted } = tree;
    return (judge ? open.end() : open.release().then(() => undefined)).catch((error: unknown) => {
      this.workspace.tell('warning', messageOf(error));
      return undefined;
    });
  }
}
