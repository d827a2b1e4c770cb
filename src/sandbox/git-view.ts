/** Keeps the refs of a lane's private view and those of the repository in step, before, during and after its commands. */
import fs from 'node:fs';
import path from 'node:path';
import { messageOf } from '../base/errors.js';
import { exists, lstatIfAny, readIfAny, readJsonIfSound, writeAtomically } from '../base/files.js';
import { branchOf, changeRefs, currentBranch, HEADS, readRefs, shortOid } from '../git/refs.js';
import { Git } from '../git/run.js';
import { evictAbandoned, isHeld, putTicket, type Ticket, withMutex } from '../process/mutex.js';
import type { Workspace } from '../worktree/workspace.js';
import { tellOfStash } from './kept-refs.js';
import { asRefChange, type Ledger, publishRefs, sharedAmong, trunkRefAmong } from './publish-refs.js';
import { changesBetween } from './ref-rules.js';
import { commandsFolder, hasCommands, ownFolder, refreshConfig, refreshHooks, viewOf } from './view-files.js';
import { createRefStore, nameIn, refFiles, stampOf, usesReftable, withOwnChanges } from './view-refs.js';

/** A watch on a folder tells of a commit at once. This is for what no watch covers, and for the repository's news. */
const POLL_MS = 1000;
const POLLS_PER_REFRESH = 5;
const MOST_LOOSE_REFS = 60;
const STALE_LOCK_MS = 10_000;

interface Occasion {
  wantsNews?: boolean;
  isMidCommand?: boolean;
}

/**
 * Whether the view holds something that was never exchanged, as after a crash. While a command runs, that is left to
 * the process that runs it: only that one can tell the agent what was refused.
 */
export async function isUnsettled(adminDir: string): Promise<boolean> {
  const stamp = readIfAny(ownFolder(adminDir, 'stamp'));
  const differs = stamp !== undefined && (hasCommands(adminDir) || stamp !== stampOf(refFiles(viewOf(adminDir))));
  return differs && !(await isHeld(commandsFolder(adminDir)));
}

export class GitView {
  readonly #workspace: Workspace;
  readonly #adminDir: string;
  /** The view's refs with none of its config or hooks, which the lane can write. */
  readonly #git: Git;
  #realStamp: string | undefined;
  /** HEAD as it was before the last exchange, and as a command had it on somebody else's branch. */
  #head: string | undefined;
  #strayHead: string | undefined;
  #ended: Ticket[] = [];
  #running = 0;
  #config: string | undefined;
  #notes: string[] = [];

  constructor(workspace: Workspace, adminDir: string) {
    [this.#workspace, this.#adminDir] = [workspace, adminDir];
    const control = ownFolder(adminDir, 'control');
    this.#git = new Git(adminDir, [`--git-dir=${control}`], {
      commonDir: control,
      env: { GIT_OBJECT_DIRECTORY: path.join(workspace.repo.commonDir, 'objects') },
    });
  }

  /** Makes the view, or brings it up to date. `config` is added to the repository's. */
  async prepare({ config = '', resetsConfig = false }: { config?: string; resetsConfig?: boolean }): Promise<void> {
    const { repo } = this.#workspace;
    fs.mkdirSync(viewOf(this.#adminDir), { recursive: true });
    await this.#exchange({ wantsNews: true, isMidCommand: this.#running > 0 });
    if (this.#running === 0) await this.#dropTickets();
    const isDamaged = ['config', 'HEAD'].some((name) => !exists(path.join(viewOf(this.#adminDir), name)));
    if (resetsConfig || isDamaged || this.#config !== config) refreshConfig(repo, this.#adminDir, config);
    this.#config = config;
    refreshHooks(repo, this.#adminDir);
  }

  /** Publishes what `work` commits as it goes. `onNote` hears what was refused. */
  async during<T>(work: () => Promise<T>, onNote: (note: string) => void): Promise<T> {
    const ticket = await putTicket(commandsFolder(this.#adminDir));
    let [isQueued, polls] = [false, 0];
    let exchanging = Promise.resolve();
    const exchange = (wantsNews = false): void => {
      if (isQueued) return;
      isQueued = true;
      exchanging = exchanging.then(async () => {
        isQueued = false;
        // The exchange at the end meets the same fault, and reports it.
        await this.#exchange({ wantsNews, isMidCommand: true }).catch(() => {});
      });
    };
    const timer = setInterval(() => exchange(++polls % POLLS_PER_REFRESH === 0), POLL_MS).unref();
    const watchers = this.#watch(() => exchange());
    this.#running += 1;
    try {
      return await work();
    } finally {
      clearInterval(timer);
      for (const watcher of watchers) watcher.close();
      await exchanging;
      this.#ended.push(ticket);
      const notes = await this.settle().finally(() => (this.#running -= 1));
      for (const note of notes) onNote(note);
    }
  }

  /** Publishes what is left to publish. Returns the notes that nobody has had yet. */
  async settle(): Promise<string[]> {
    // Once more, since the repository may have moved between our look at it and our change.
    await this.#exchange({}).catch(() => this.#exchange({}));
    await this.#dropTickets();
    return this.#notes.splice(0);
  }

  /** Those of commands that have ended, or whose `hermes` was killed. An exchange must have come first. */
  async #dropTickets(): Promise<void> {
    for (const ticket of this.#ended.splice(0)) ticket.remove();
    await evictAbandoned(commandsFolder(this.#adminDir));
  }

  #watch(onChange: () => void): fs.FSWatcher[] {
    const branch = readIfAny(path.join(this.#adminDir, 'HEAD'))?.match(/^ref: (refs\/heads\/[^.].*)/)?.[1];
    const folders = usesReftable(this.#workspace.repo) ? ['reftable'] : ['refs', path.dirname(branch ?? `${HEADS}x`)];
    return folders.flatMap((name) => {
      try {
        const folder = path.join(viewOf(this.#adminDir), name);
        if (!branch?.includes('..')) fs.mkdirSync(folder, { recursive: true });
        return fs
          .watch(folder, { persistent: false }, (_, file) => file?.endsWith('.lock') || onChange())
          .on('error', () => {});
      } catch {
        // The system has no watches left, so the poll has to do.
        return [];
      }
    });
  }

  #stampOfReal(): string {
    return stampOf([...refFiles(this.#workspace.repo.commonDir), this.#headFile()]);
  }

  async #exchange({ wantsNews, isMidCommand }: Occasion): Promise<void> {
    const [workspace, adminDir] = [this.#workspace, this.#adminDir];
    const { repo } = workspace;
    const [view, ledgerFile, stampFile] = [
      viewOf(adminDir),
      ownFolder(adminDir, 'refs.json'),
      ownFolder(adminDir, 'stamp'),
    ];
    const [wasIdle, headFile] = [!hasCommands(adminDir), this.#headFile()];
    if (isMidCommand && this.#strayHead === headFile) return;
    const hasChanged = readIfAny(stampFile) !== stampOf(refFiles(view)) || (!wasIdle && this.#head !== headFile);
    if (!exists(view) || !(hasChanged || (wantsNews && this.#realStamp !== this.#stampOfReal()))) return;

    await withMutex(ownFolder(adminDir, 'locks', 'refs'), async () => {
      let ledger = readJsonIfSound<Ledger>(ledgerFile);
      const [files, realStamp] = [refFiles(view), this.#stampOfReal()];
      this.#clearStaleLocks(files);
      const isSound = ledger && !files.some((line) => line.startsWith('odd '));
      const [viewed, branch] = await Promise.all([
        isSound ? readRefs(this.#git).catch(() => undefined) : undefined,
        currentBranch(repo.git.at(adminDir)),
      ]);
      const refs = await readRefs(repo.git);
      const head = branch ? HEADS + branch : undefined;
      // Git renames a branch by deleting it first, and moves HEAD last.
      if (isMidCommand && viewed && head && !viewed.has(head)) return;
      if (!ledger || !viewed) {
        if (ledger) this.#notes.push("The lane's copy of the refs was damaged, and has been made anew.");
        const own = ledger?.own ?? (head ? [head] : []);
        ledger = { ...(await createRefStore(repo, adminDir, this.#git, { refs, own })), own };
        writeAtomically(ledgerFile, JSON.stringify(ledger));
        writeAtomically(stampFile, stampOf(refFiles(view)));
        [this.#realStamp, this.#head] = [realStamp, headFile];
        return;
      }
      if (head && !ledger.own.includes(head)) {
        // No command ends on somebody else's branch, so this one was chosen from outside.
        if (wasIdle && head !== trunkRefAmong(workspace, refs)) ledger.own.push(head);
        // A command that has gone there keeps its own idea of that branch until it ends.
        if (isMidCommand && refs.has(head)) {
          this.#strayHead = headFile;
          return;
        }
      }
      const stash = viewed.has('refs/stash')
        ? await this.#git.lines(['rev-list', '--walk-reflogs', 'refs/stash', '--'])
        : [];
      const copy = { refs: sharedAmong(viewed), stash, head };
      const published = await publishRefs(workspace, adminDir, { ledger, copy, refs });
      const changes = changesBetween(copy.refs, published.wanted);
      const strayCommit = !wasIdle && head && !published.ledger.own.includes(head) && copy.refs.get(head);
      if (strayCommit) published.notes.push(await this.#detachHead(head, strayCommit));
      if (changes.length > 0) writeAtomically(ledgerFile, JSON.stringify(published.interim));
      // Deletions go first, since git takes no `a/b` in the transaction that deletes `a`.
      for (const part of [changes.filter(({ to }) => !to), changes.filter(({ to }) => to)])
        await changeRefs(
          this.#git,
          part.map((one) => (viewed.get(one.ref)?.target && one.to ? { set: one.ref, oid: one.to } : asRefChange(one))),
        );
      writeAtomically(ledgerFile, JSON.stringify(published.ledger));
      // From before the refs were read, so that nothing which the lane did meanwhile counts as exchanged.
      writeAtomically(stampFile, stampOf(withOwnChanges(view, files, changes)));
      [this.#realStamp, this.#head, this.#strayHead] = [realStamp, headFile, undefined];
      this.#notes.push(...published.notes);
      if (files.length > MOST_LOOSE_REFS && this.#running === 0) await this.#git.text(['pack-refs', '--all']);
    });
  }

  #headFile(): string {
    return ['HEAD', 'reftable/tables.list'].map((name) => readIfAny(path.join(this.#adminDir, name))).join();
  }

  /**
   * Left on somebody else's branch, the lane would move that with its next commit from outside the sandbox. And if the
   * branch moved while the lane's files did not, that commit would undo all that the branch had gained.
   */
  async #detachHead(head: string, commit: string): Promise<string> {
    const git = this.#workspace.repo.git.at(this.#adminDir);
    await git.text(['update-ref', '--no-deref', '-m', 'hermes: not its own branch', 'HEAD', commit]);
    const left = `HEAD is now detached at ${shortOid(commit)}, with the same files`;
    return `The branch ${branchOf(head)} is somebody else's, so ${left}. For a branch of your own, choose another name.`;
  }

  /** Those of a git that was killed. */
  #clearStaleLocks(files: readonly string[]): void {
    for (const line of files.filter((one) => one.endsWith('.lock'))) {
      const file = path.join(viewOf(this.#adminDir), nameIn(line));
      if (this.#running === 0 && Date.now() - (lstatIfAny(file)?.mtimeMs ?? 0) > STALE_LOCK_MS)
        fs.rmSync(file, { force: true });
    }
  }
}

const views = new Map<string, GitView>();

export function gitViewOf(workspace: Workspace, adminDir: string): GitView {
  const view = views.get(adminDir) ?? new GitView(workspace, adminDir);
  views.set(adminDir, view);
  return view;
}

/** Publishes what the tree's view still holds. It throws nothing: the view stays for the next try. */
export async function settleView(workspace: Workspace, adminDir: string): Promise<void> {
  const name = path.basename(adminDir);
  try {
    const view = views.get(adminDir) ?? new GitView(workspace, adminDir);
    for (const note of await view.settle()) workspace.tell('warning', `${name}: ${note}`);
  } catch (error) {
    workspace.tell('warning', `${name}: its last commits have not reached its branch yet: ${messageOf(error)}`);
  }
}

export async function closeView(workspace: Workspace, adminDir: string): Promise<void> {
  await settleView(workspace, adminDir);
  if (views.delete(adminDir))
    tellOfStash(workspace, adminDir, readJsonIfSound<Ledger>(ownFolder(adminDir, 'refs.json'))?.stash);
}
