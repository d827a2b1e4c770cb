/**
 * Where nothing confines a lane, it can move any ref. This notices when trunk, a sibling's branch or the stash has lost
 * commits meanwhile, or trunk has taken the lane's. It keeps the old value and changes nothing, since a person may have meant it.
 */
import path from 'node:path';
import { messageOf } from '../base/errors.js';
import { exists } from '../base/files.js';
import { shellWord } from '../base/text.js';
import { isAncestor } from '../git/merges.js';
import { branchOf, currentBranch, HEADS, type Ref, readRefs, shortOid } from '../git/refs.js';
import { adminDirsOf, branchesInUse, readRegistrations } from '../git/registrations.js';
import type { Repository } from '../git/repository.js';
import { type Git, linesOf } from '../git/run.js';
import { readTreeRecord } from '../worktree/tree-record.js';
import { keepCommit } from './kept-refs.js';
import type { TreePlace } from './place.js';
import { trunkRefAmong } from './publish-refs.js';

type Entry = { oid: string; message: string };

interface Seen {
  refs: Map<string, Ref>;
  stash: Entry[];
  /** The registrations of the trees in which an agent is at work. */
  locked: string[];
  trunk?: string;
  /** The branch that the lane is on. */
  own?: string;
  /** The length of trunk's reflog, which shows a move there and back. */
  trunkMoves: Promise<number>;
}

interface Harm {
  what: string;
  label: string;
  oid: string;
  remedy(kept: string): string;
}

/** What git logs when a branch is rewritten in the checkout that is on it, and what we log. */
const OWNERS_DOING = /^(commit|rebase|pull|hermes)\b/;
const MAKES_COMMIT =
  /^(commit|cherry-pick(?!: fast)|revert|am|rebase[^:]*\((pick|reword|squash|fixup|continue)\)|[^:]*: Merge made)/;

/** Newest first. */
async function readReflog(git: Git, ref: string): Promise<Entry[]> {
  const lines = await git.lines(['log', '--walk-reflogs', '--max-count=1000', '--format=%H %gs', ref, '--'], {
    allow: [128],
  });
  return lines.map((line) => ({ oid: line.slice(0, line.indexOf(' ')), message: line.slice(line.indexOf(' ') + 1) }));
}

async function look({ workspace, adminDir }: TreePlace, known?: string): Promise<Seen> {
  const { repo } = workspace;
  const [refs, branch] = await Promise.all([
    readRefs(repo.git, HEADS, 'refs/remotes/', 'refs/stash'),
    known ? null : currentBranch(repo.git.at(adminDir)),
  ]);
  const trunk = known ?? trunkRefAmong(workspace, refs);
  const counting = ['rev-list', '--walk-reflogs', '--count', trunk ?? '', '--'];
  const trunkMoves = trunk && refs.has(trunk) ? repo.git.line(counting).then(Number, () => 0) : Promise.resolve(0);
  return {
    refs,
    trunk,
    own: branch ? HEADS + branch : undefined,
    trunkMoves,
    locked: adminDirsOf(repo).filter((dir) => exists(path.join(dir, 'locked'))),
    stash: refs.has('refs/stash') ? await readReflog(repo.git, 'refs/stash') : [],
  };
}

/** Each move from `from` to `to`, of which there are at least `fewest`, oldest first. Without a reflog they count as one. */
async function movesOf(
  git: Git,
  ref: string,
  from: string,
  to: string,
  fewest = 1,
): Promise<(Entry & { from: string })[]> {
  const log = await readReflog(git, ref);
  const since = log.findIndex(({ oid }, at) => oid === from && at >= fewest);
  const entries = since > 0 ? log.slice(0, since).reverse() : [{ oid: to, message: '' }];
  return entries.map((entry, at) => ({ ...entry, from: entries[at - 1]?.oid ?? from }));
}

const branchHarm = (ref: string, oid: string, what: string): Harm => ({
  what: `${branchOf(ref)} ${what}`,
  label: ref,
  oid,
  remedy: (kept) => `git update-ref ${shellWord(ref)} ${kept}`,
});

async function commitsOfLane({ workspace: { repo }, adminDir }: TreePlace, before: Seen): Promise<Set<string>> {
  const [{ base }, start] = [readTreeRecord(adminDir), before.refs.get(before.own ?? '')?.oid];
  const made = (await readReflog(repo.git.at(adminDir), 'HEAD')).filter(({ message }) => MAKES_COMMIT.test(message));
  const earlier = base && start ? await repo.git.lines(['rev-list', '--first-parent', `${base}..${start}`, '--']) : [];
  return new Set([...made.map(({ oid }) => oid), ...earlier]);
}

async function harmToTrunk(place: TreePlace, ref: string, before: Seen, now: Seen): Promise<Harm[]> {
  const [{ git }, from, to] = [place.workspace.repo, before.refs.get(ref)?.oid, now.refs.get(ref)?.oid];
  const logged = (await now.trunkMoves) - (await before.trunkMoves);
  if (!from || (from === to && logged <= 0)) return [];
  if (!to) return [branchHarm(ref, from, 'was deleted')];
  const moves = (await movesOf(git, ref, from, to, Math.max(logged, 1))).filter(
    ({ message }) => !message.startsWith('hermes'),
  );
  const lanes = moves.length > 0 ? await commitsOfLane(place, before) : new Set();
  const harms: Harm[] = [];
  for (const move of moves) {
    const taken = (await git.lines(['rev-list', `${move.from}..${move.oid}`, '--'])).find((oid) => lanes.has(oid));
    if (taken)
      harms.push(
        branchHarm(ref, move.from, `took the lane's commit ${shortOid(taken)}, unchecked and without \`hermes land\``),
      );
    else if (!OWNERS_DOING.test(move.message) && !(await isAncestor(git, move.from, move.oid)))
      harms.push(branchHarm(ref, move.from, 'was rewound'));
  }
  return harms;
}

async function harmToSiblings(repo: Repository, refs: readonly string[], before: Seen, now: Seen): Promise<Harm[]> {
  if (refs.length === 0) return [];
  const oldOf = (ref: string): string => before.refs.get(ref)?.oid ?? '';
  // A tree that we removed has left its commits in an archive or an undo record.
  const holders = ['--branches', '--glob=refs/hermes/archive', '--glob=refs/hermes/undo'];
  const lost = new Set(
    await repo.git.lines(['rev-list', '--stdin', '--not', ...holders], { input: linesOf(refs.map(oldOf)) }),
  );
  const suspects = refs.filter((ref) => lost.has(oldOf(ref)) || !now.refs.has(ref));
  const used = suspects.length > 0 ? await branchesInUse(repo) : new Map();
  const hadAgent = async (ref: string): Promise<boolean> =>
    (await readRegistrations(repo)).some(
      ({ branch, adminDir }) => branch === branchOf(ref) && [...before.locked, ...now.locked].includes(adminDir),
    );
  const harms: Harm[] = [];
  for (const ref of suspects) {
    const [from, to, isUsed] = [oldOf(ref), now.refs.get(ref)?.oid, used.has(branchOf(ref))];
    if (!isUsed && !(lost.has(from) && ref.startsWith(HEADS + repo.branchPrefix))) continue;
    if (!to) harms.push(branchHarm(ref, from, 'was deleted'));
    for (const move of to ? await movesOf(repo.git, ref, from, to) : []) {
      const isOwners = OWNERS_DOING.test(move.message) || (move.message.startsWith('reset:') && (await hadAgent(ref)));
      if (!isOwners && !(await isAncestor(repo.git, move.from, move.oid)))
        harms.push(branchHarm(ref, move.from, 'was rewound'));
    }
  }
  return harms;
}

/** A lane that stashes and pops again does so all the time, so only entries from other branches count. */
function harmToStash({ branchPrefix }: Repository, before: Seen, now: Seen): Harm[] {
  return before.stash
    .filter(
      ({ oid, message }) =>
        !now.stash.some((one) => one.oid === oid) && !message.replace(/^(WIP on|On) /, '').startsWith(branchPrefix),
    )
    .map(({ oid, message }) => ({
      what: `the stash entry "${message.slice(0, 80)}" was popped or dropped`,
      label: 'stash',
      oid,
      remedy: (kept) => `git stash store -m ${shellWord(message)} ${kept}`,
    }));
}

async function harmSince(place: TreePlace, before: Seen): Promise<Harm[]> {
  const { repo } = place.workspace;
  const now = await look(place, before.trunk);
  const changed = [...before.refs].flatMap(([ref, { oid, target }]) =>
    target || !branchOf(ref) || ref === before.own || now.refs.get(ref)?.oid === oid ? [] : ref,
  );
  const { trunk } = before;
  return [
    ...(trunk && trunk !== before.own ? await harmToTrunk(place, trunk, before, now) : []),
    ...(await harmToSiblings(
      repo,
      changed.filter((ref) => ref !== trunk),
      before,
      now,
    )),
    ...harmToStash(repo, before, now),
  ];
}

const watches = new Map<string, Promise<Seen>>();

/** Before something runs unconfined. It lasts until `endWatch`. */
export async function watchRefs(place: TreePlace): Promise<void> {
  const { adminDir } = place;
  const seen = watches.get(adminDir) ?? look(place);
  watches.set(adminDir, seen);
  await seen.catch(() => watches.delete(adminDir));
}

/** Returns what it has told the user. Of the lanes that notice the same harm, only the first tells. */
export async function endWatch(place: TreePlace): Promise<string[]> {
  const [{ tell }, seen, name] = [place.workspace, watches.get(place.adminDir), path.basename(place.path)];
  if (!seen) return [];
  watches.delete(place.adminDir);
  const told: string[] = [];
  try {
    for (const { what, label, oid, remedy } of await harmSince(place, await seen)) {
      const { ref, isNew } = await keepCommit(place.workspace, place.adminDir, { label, oid, why: what });
      if (isNew || what.includes("the lane's"))
        told.push(
          `While ${name} ran outside the sandbox, ${what}. If that was not you, put it back with: ${remedy(ref)}`,
        );
    }
  } catch (error) {
    told.push(`Could not tell whether ${name} has moved other branches: ${messageOf(error)}`);
  }
  for (const line of told) tell('warning', line);
  return told;
}
