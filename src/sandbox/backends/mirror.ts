/**
 * Keeps a tree and its copy on another host the same: files, index, HEAD and refs. The tree here is the one that counts.
 * Each side's changes are found against the state that both last had, so an exchange that is cut short can be repeated.
 */
import fs from 'node:fs';
import path from 'node:path';
import { readJsonIfSound, writeAtomically } from '../../base/files.js';
import { firstFew } from '../../base/text.js';
import { scratchCommit } from '../../git/commits.js';
import { branchOf, HEADS, type Ref, readRefs } from '../../git/refs.js';
import type { Repository } from '../../git/repository.js';
import { DURABLE, linesOf } from '../../git/run.js';
import { withMutex } from '../../process/mutex.js';
import { keepCommit } from '../kept-refs.js';
import type { TreePlace } from '../place.js';
import { type Ledger, publishRefs, trunkRefAmong } from '../publish-refs.js';
import { type Change, changesBetween } from '../ref-rules.js';
import {
  type Checkout,
  CLASH,
  enter,
  feeding,
  moveFiles,
  objectsOf,
  parseReport,
  READ_CHECKOUT,
  READ_REFS,
  type Report,
  setHead,
  setStaging,
  stagingOf,
  withoutOurPaths,
} from './checkout-scripts.js';
import { call, HERE, type Link, ScriptFailed } from './link.js';

export interface MirrorState {
  /** The copy's path on its host. */
  tree: string;
  /** The copy as it was last seen. */
  known: Report;
  ledger: Ledger;
}

/** More would make a long script, and save little. */
const MOST_HAVES = 100;

export const mirrorFile = (folder: string): string => path.join(folder, 'mirror.json');

export const readSharedRefs = ({ git }: Repository): Promise<Map<string, Ref>> =>
  readRefs(git, HEADS, 'refs/remotes/', 'refs/tags/');

export const packOf = (
  { git }: Repository,
  wants: readonly string[],
  haves: readonly string[],
): AsyncIterable<Buffer> =>
  git.stream(['pack-objects', '--revs', '--stdout', '--quiet', '--missing=allow-promisor'], {
    input: linesOf([...wants, ...haves.map((oid) => `^${oid}`)]),
  });

const without = (all: readonly string[], some: readonly string[]): string[] => {
  const known = new Set(some);
  return [...new Set(all)].filter((one) => !known.has(one));
};

function refCommands(changes: readonly Change[]): string {
  const deletions = changes.flatMap(({ ref, from, to }) => (to ? [] : `delete ${ref} ${from}`));
  const rest = changes.flatMap(({ ref, from, to }) =>
    !to ? [] : from ? `update ${ref} ${to} ${from}` : `create ${ref} ${to}`,
  );
  return [deletions, rest]
    .map((lines) => `${feeding(lines, 'git update-ref --no-deref --stdin')} || exit ${CLASH}`)
    .join('\n');
}

const isClash = (error: unknown): boolean => error instanceof ScriptFailed && error.exitCode === CLASH;

export class Mirror {
  readonly #place: TreePlace;
  readonly #link: Link;
  readonly #folder: string;
  readonly #patienceMs: number | undefined;

  constructor(place: TreePlace, link: Link, folder: string, patienceMs?: number) {
    [this.#place, this.#link, this.#folder, this.#patienceMs] = [place, link, folder, patienceMs];
  }

  get state(): MirrorState {
    const state = readJsonIfSound<MirrorState>(mirrorFile(this.#folder));
    if (!state) throw new Error(`${mirrorFile(this.#folder)} cannot be read.`);
    return state;
  }

  /** Unless it `asks`, the copy is taken to be as it was last seen, and only sent what is new here. */
  exchange(asks: boolean, onNote: (note: string) => void): Promise<void> {
    return withMutex(path.join(this.#folder, 'locks', 'mirror'), async () => {
      for (let tries = 1; ; tries++) {
        try {
          return await this.#exchange(asks || tries > 1, onNote);
        } catch (error) {
          if (!isClash(error) || tries === 3) throw error;
        }
      }
    });
  }

  #here(script: string): Promise<Buffer> {
    return call(HERE, `${enter(this.#place.path).replace('GIT_LFS_SKIP_SMUDGE=1', '')}\n${script}`);
  }

  async #exchange(asks: boolean, onNote: (note: string) => void): Promise<void> {
    const { workspace, adminDir } = this.#place;
    const state = this.state;
    const there = (script: string, options = {}): Promise<Buffer> =>
      call(this.#link, `${enter(state.tree)}\n${script}`, { ...options, patienceMs: this.#patienceMs });
    const save = (changed: Partial<MirrorState>): void =>
      writeAtomically(mirrorFile(this.#folder), JSON.stringify({ ...state, ...changed }));
    const [theirs, before] = await Promise.all([
      asks ? there(`${READ_CHECKOUT}\n${READ_REFS}`).then((text) => parseReport(String(text))) : state.known,
      this.#here(READ_CHECKOUT).then((text) => parseReport(String(text)).checkout),
    ]);
    await this.#fetch(without(objectsOf(theirs), objectsOf(state.known)), state.known, there);

    const refs = await readSharedRefs(workspace.repo);
    const copy = { refs: new Map(Object.entries(theirs.refs)), stash: theirs.stash, head: theirs.checkout.head };
    const isSwitchedHere =
      before.head !== state.known.checkout.head &&
      branchOf(before.head) &&
      before.head !== trunkRefAmong(workspace, refs);
    if (isSwitchedHere && before.head !== theirs.checkout.head) state.ledger.own.push(before.head);
    const published = await publishRefs(workspace, adminDir, { ledger: state.ledger, copy, refs });
    for (const note of published.notes) onNote(note);
    save({ ledger: published.interim });
    // Here, another checkout may be on a branch that is not the lane's.
    const { head } = theirs.checkout;
    const safeHead = published.ledger.own.includes(head)
      ? head
      : (theirs.refs[head] ?? (branchOf(head) ? before.head : head));
    const ours = await this.#take(
      state.known.checkout,
      before,
      { ...theirs.checkout, head: head === state.known.checkout.head ? head : safeHead },
      onNote,
    );
    save({ ledger: published.interim, known: theirs });

    const next: Report = { checkout: ours, refs: Object.fromEntries(published.wanted), stash: theirs.stash };
    const changes = changesBetween(copy.refs, published.wanted);
    if (changes.length > 0 || JSON.stringify(ours) !== JSON.stringify(theirs.checkout)) {
      const wants = without(objectsOf(next), objectsOf(theirs));
      const script = [
        wants.length > 0 ? 'git unpack-objects -q' : ':',
        moveFiles(theirs.checkout.files, ours.files),
        refCommands(changes),
        ours.head === head ? ':' : setHead(ours.head),
        stagingOf(ours) === stagingOf(theirs.checkout) ? ':' : setStaging(ours),
      ];
      await there(
        script.join('\n'),
        wants.length > 0 ? { input: () => packOf(workspace.repo, wants, objectsOf(theirs)) } : {},
      );
    }
    save({ ledger: published.ledger, known: next });
  }

  /** When it returns, every object that `wants` need is on this disk. */
  async #fetch(
    wants: string[],
    known: Report,
    there: (script: string, options: object) => Promise<Buffer>,
  ): Promise<void> {
    if (wants.length === 0) return;
    const { git } = this.#place.workspace.repo;
    const haves = [known.refs[known.checkout.head] ?? [], objectsOf(known).slice(0, MOST_HAVES)].flat();
    const [pack, range] = [path.join(this.#folder, 'incoming.pack'), [...wants, ...haves.map((oid) => `^${oid}`)]];
    await there(feeding(range, 'git pack-objects --revs --stdout --quiet'), { into: pack });
    await git.text(['unpack-objects', '-q'], { input: fs.createReadStream(pack), config: DURABLE });
    await git.text(['rev-list', '--objects', '--quiet', '--missing=allow-promisor', '--stdin'], {
      input: linesOf(range),
    });
    fs.rmSync(pack);
  }

  /** Applies the copy's changes here, and gives the result. Where both sides changed a file, ours stays. */
  async #take(base: Checkout, ours: Checkout, theirs: Checkout, onNote: (note: string) => void): Promise<Checkout> {
    const takes = (part: (one: Checkout) => string): boolean =>
      part(theirs) !== part(base) && part(ours) === part(base);
    const rest = [
      ...(takes(({ head }) => head) ? [setHead(theirs.head)] : []),
      ...(takes(stagingOf) ? [setStaging(theirs)] : []),
    ];
    if (rest.length === 0 && theirs.files === base.files) return ours;
    const apply = async (files: string): Promise<Checkout> =>
      parseReport(String(await this.#here([moveFiles(base.files, files), ...rest, READ_CHECKOUT].join('\n')))).checkout;
    const unclashing =
      ours.files === base.files
        ? theirs.files
        : String(await this.#here(withoutOurPaths(base.files, ours.files, theirs.files))).trim();
    const result = await apply(unclashing).catch((error: unknown) => {
      if (!isClash(error)) throw error;
      return apply(base.files);
    });
    if (result.files !== theirs.files) await this.#keepUntaken(base.files, theirs.files, result.files, onNote);
    return result;
  }

  /** Whatever the cause, a change of the copy's that the files here lack is kept in a ref. */
  async #keepUntaken(base: string, theirs: string, taken: string, onNote: (note: string) => void): Promise<void> {
    const { workspace, adminDir } = this.#place;
    const { repo } = workspace;
    const differing = (tree: string): Promise<string[]> =>
      repo.git.lines(['diff-tree', '-r', '--name-only', '--ignore-submodules', tree, theirs]);
    const [changed, lacking] = [new Set(await differing(base)), await differing(taken)];
    const untaken = lacking.filter((name) => changed.has(name));
    if (untaken.length === 0) return;
    const clash = `${this.#link.name} changed in ${firstFew(untaken)} clashes with the files here`;
    const oid = await scratchCommit(repo, theirs, []);
    const { ref } = await keepCommit(workspace, adminDir, {
      label: path.basename(adminDir),
      oid,
      why: `what ${clash}`,
    });
    onNote(`What ${clash}. They stay, and those from there are kept as ${ref}.`);
  }
}
