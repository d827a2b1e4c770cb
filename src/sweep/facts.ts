/** Gathers the facts that the judge asks for, for all trees at once, until each has a verdict. Changes nothing. */

import os from 'node:os';
import pLimit from 'p-limit';
import { messageOf } from '../base/errors.js';
import { lookUp } from '../git/objects.js';
import { HEADS } from '../git/refs.js';
import type { Registration } from '../git/registrations.js';
import { remoteTips } from '../git/remote.js';
import { remotesOf } from '../git/trunk.js';
import { lastVisibleChange } from '../inspect/activity.js';
import { type Contents, inspectContents } from '../inspect/contents.js';
import { type Glance, glanceAt } from '../inspect/glance.js';
import { type Reader, Readers } from '../inspect/readers.js';
import { EMPTY_SCAN, type Scan, scanTree } from '../inspect/scan.js';
import { findFolderUsers, findLastingUsers } from '../process/folder-users.js';
import { ownBytes } from '../worktree/dependencies/snapshot-list.js';
import { readLivingHolds } from '../worktree/holds.js';
import { pathsInTransit } from '../worktree/journal.js';
import { isOnOwnBranch } from '../worktree/names.js';
import { isAsPrepared } from '../worktree/spare-state.js';
import { readTreeLock } from '../worktree/tree-lock.js';
import { readTreeRecord } from '../worktree/tree-record.js';
import type { Workspace } from '../worktree/workspace.js';
import { type Facts, judge, type Need, type Pushed, type Rules, type Verdict } from './judge.js';
import type { TrunkView } from './trunk-view.js';

export interface Case {
  tree: Registration;
  facts: Facts;
  /** Space on disk, once its files have been walked. */
  bytes?: number;
  /** What the facts were drawn from. Large, so kept only on request. */
  evidence?: { scan: Scan; contents?: Contents };
}

export interface Hearing {
  workspace: Workspace;
  view: TrunkView;
  /** Keeps the evidence, and gives a passing user a moment to leave. */
  forRemoval?: boolean;
  reader?: Reader;
  /** Heads to prove in the same batch as the trees'. */
  alsoProve?: readonly string[];
  /** One answer for each remote. */
  remotes: Map<string, Promise<Set<string>>>;
}

/** With the facts that cost next to nothing. `ownLock` is a lock reason of the caller's, which is no obstacle. */
export async function openCases(
  workspace: Workspace,
  trees: readonly Registration[],
  ownLock?: string,
): Promise<Case[]> {
  const pending = pathsInTransit(workspace.repo);
  return Promise.all(
    trees.map(async (tree) => {
      const facts: Facts = { name: tree.name, folder: tree.folder, lock: { state: 'none' }, lastChange: Date.now() };
      await doubting([facts], async () => {
        const lock = await readTreeLock(workspace, tree);
        facts.lock = lock.state === 'live' && lock.reason === ownLock ? { state: 'stale', reason: ownLock } : lock;
        facts.holds = await readLivingHolds(tree.adminDir);
        facts.lastChange = lastVisibleChange(tree);
        if (pending.has(tree.path)) {
          facts.doubt = 'an operation on it was interrupted; the next prune settles it';
        }
      });
      return { tree, facts };
    }),
  );
}

const ORDER: readonly Need['need'][] = ['user', 'walk', 'work', 'merge', 'pushed'];

export async function decide(hearing: Hearing, cases: readonly Case[], rules: Rules): Promise<Verdict[]> {
  for (const need of ORDER) {
    const asking = cases.filter(({ facts }) => needOf(facts, rules) === need);
    if (asking.length === 0) continue;
    if (need === 'user') await findUsers(hearing, asking);
    else if (need === 'merge') await findMerges(hearing, asking);
    else if (need === 'pushed') await Promise.all(asking.map((one) => findPushed(hearing, one)));
    else await lookInside(hearing, asking, (facts) => needOf(facts, rules) === 'work');
  }
  return cases.map(({ facts }) => {
    const answer = judge(facts, rules);
    if ('need' in answer) throw new Error(`The ${answer.need} of ${facts.name} was never found out.`);
    return answer;
  });
}

function needOf(facts: Facts, rules: Rules): Need['need'] | undefined {
  const answer = judge(facts, rules);
  return 'need' in answer ? answer.need : undefined;
}

async function doubting(all: readonly Facts[], find: () => Promise<void>): Promise<void> {
  try {
    await find();
  } catch (error) {
    for (const facts of all) facts.doubt ??= messageOf(error);
  }
}

function findUsers({ forRemoval }: Hearing, cases: readonly Case[]): Promise<void> {
  return doubting(
    cases.map(({ facts }) => facts),
    async () => {
      const find = forRemoval ? findLastingUsers : findFolderUsers;
      const users = await find(cases.flatMap(({ tree }) => [tree.path, tree.adminDir]));
      for (const { tree, facts } of cases) facts.user = users.get(tree.path) ?? users.get(tree.adminDir) ?? null;
    },
  );
}

/** Walks each tree, and goes on to its contents where `deeper` says so, while the walk is still at hand. */
export async function lookInside(
  { workspace, forRemoval, reader }: Hearing,
  cases: readonly Case[],
  deeper: (facts: Facts) => boolean,
): Promise<void> {
  const { repo } = workspace;
  const readers = new Readers();
  let headTrees: Promise<(string | undefined)[]> | undefined;
  const glance = async ({ tree }: Case, at: number, scan: Scan): Promise<Glance | undefined> => {
    if (forRemoval || tree.folder !== 'linked') return undefined;
    headTrees ??= lookUp(
      repo.git,
      cases.map((one) => `${one.tree.head}^{tree}`),
    );
    const headTree = (await headTrees)[at];
    return headTree === undefined ? undefined : glanceAt(repo, tree, scan, headTree);
  };
  let done = 0;
  await pLimit(Math.min(8, os.availableParallelism() + 2))
    .map(cases, async (one, at) => {
      const { tree, facts } = one;
      await doubting([facts], async () => {
        const scan = tree.folder === 'linked' ? await scanTree(tree.path, reader ?? readers) : EMPTY_SCAN;
        one.bytes = ownBytes(tree.adminDir, scan.bytes);
        facts.lastChange = Math.max(facts.lastChange, scan.lastChange);
        facts.walked = true;
        if (forRemoval) one.evidence = { scan };
        if (!deeper(facts) || tree.folder === 'foreign') return;
        if (tree.head === null) throw new Error('its HEAD is at no commit; commit, or switch to another branch');
        const contents = await inspectContents(
          workspace,
          { ...tree, head: tree.head },
          scan,
          await glance(one, at, scan),
        );
        const { obstacles, changed, untracked, precious } = contents;
        const { spare } = readTreeRecord(tree.adminDir);
        facts.unusedSpare =
          spare !== undefined && spare.files === scan.fingerprint() && (await isAsPrepared(workspace, tree));
        facts.work = { obstacles, changed: changed.length, untracked, precious };
        if (forRemoval) one.evidence = { scan, contents };
      });
      if (cases.length > 1) workspace.tell('progress', `Checking trees: ${++done} of ${cases.length}`);
    })
    .finally(() => readers.close());
}

async function findMerges({ workspace, view, alsoProve = [] }: Hearing, cases: readonly Case[]): Promise<void> {
  if (cases.length > 1) workspace.tell('progress', 'Comparing with trunk');
  const mergeOf = await view.merges([...cases.flatMap(({ tree }) => tree.head ?? []), ...alsoProve]);
  await pLimit(4).map(cases, ({ tree, facts }) =>
    doubting([facts], async () => {
      facts.merge = mergeOf(tree.head ?? '');
      // Any other branch at that commit is someone's work, however little this tree added to it.
      if (!isOnOwnBranch(workspace.repo, tree)) return;
      const { base, borrowed } = readTreeRecord(tree.adminDir);
      if (tree.head !== base) return;
      if (facts.merge.state === 'ancestor' || borrowed) {
        facts.noCommits = true;
        return;
      }
      const args = [
        'for-each-ref',
        '--format=%(refname)',
        `--contains=${tree.head}`,
        HEADS,
        'refs/tags/',
        'refs/remotes/',
      ];
      facts.noCommits = (await workspace.repo.git.lines(args)).some((ref) => ref !== HEADS + tree.branch);
    }),
  );
}

/** Asks the remote itself: a remote-tracking ref may outlive its branch, or never have existed. */
async function findPushed({ workspace: { repo }, view, remotes }: Hearing, { tree, facts }: Case): Promise<void> {
  const known = remotesOf(repo);
  const keys = [`branch.${tree.branch}.pushremote`, 'remote.pushdefault', `branch.${tree.branch}.remote`];
  const likely = [...keys.map((key) => repo.config.get(key)), known[0], view.trunk?.remote];
  const answers = await Promise.all(
    known
      .filter((remote) => tree.branch !== null && likely.includes(remote))
      .map(async (remote): Promise<Pushed> => {
        const heads = remotes.get(remote) ?? remoteTips(repo.git, remote);
        remotes.set(remote, heads);
        try {
          return (await heads).has(tree.head ?? '') ? { state: 'pushed', remote } : { state: 'absent' };
        } catch (error) {
          return { state: 'unreachable', cause: messageOf(error) };
        }
      }),
  );
  const first = (state: Pushed['state']): Pushed | undefined => answers.find((answer) => answer.state === state);
  facts.pushed = first('pushed') ?? first('unreachable') ?? { state: 'absent' };
}
