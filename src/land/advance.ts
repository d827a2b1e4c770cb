/** Moves trunk, and with it the checkout that has trunk out. Either both move, or neither does. */

import path from 'node:path';
import { HermesError, messageOf } from '../base/errors.js';
import { firstFew } from '../base/text.js';
import { readSteps } from '../git/changes.js';
import { refLockFiles, withLockFiles } from '../git/lock-files.js';
import { branchHead, currentBranch, HEADS } from '../git/refs.js';
import { branchesInUse, readHeads } from '../git/registrations.js';
import { type Checkout, gitDirOf, type Repository } from '../git/repository.js';
import { DURABLE } from '../git/run.js';
import { operationUnderWay } from '../inspect/git-state.js';
import { filesInTheWay } from '../inspect/in-the-way.js';
import { hasCommands } from '../sandbox/view-files.js';
import type { LandEntry } from '../worktree/journal.js';
import { putBack } from './put-back.js';

/** Trunk cannot move now, through no fault of the lane's. */
export class Blocked extends HermesError {
  constructor(message: string) {
    super('busy', message);
  }
}

async function checkoutOf(repo: Repository, branch: string): Promise<Checkout | undefined> {
  const heads = await readHeads(repo.git);
  const use = (await branchesInUse(repo, [])).get(branch);
  if (use) throw new Blocked(`${branch} is ${use}`);
  // A command in the sandbox has a trunk of its own, which stays where it is.
  const isConfined = (place: string): boolean => hasCommands(gitDirOf(place) ?? place);
  const [where, another] = heads.flatMap(([place, head], at) =>
    head.branch !== branch ? [] : at === 0 ? repo.root : isConfined(place) ? [] : place,
  );
  if (!where) return undefined;
  if (another) throw new Blocked(`${branch} is checked out in both ${where} and ${another}`);
  const gitDir = where === repo.root ? repo.commonDir : gitDirOf(where);
  if (!gitDir) throw new Blocked(`${branch} is checked out in ${where}, which is missing`);
  const operation = await operationUnderWay(repo.git.at(gitDir, where), gitDir);
  if (operation) throw new Blocked(`${operation} is under way in ${where}`);
  return { path: where, gitDir };
}

async function refuseIfInTheWay(repo: Repository, checkout: Checkout, from: string, to: string): Promise<void> {
  const blockers = await filesInTheWay(repo, checkout, await readSteps(repo.git, from, to));
  if (blockers.length > 0) throw new Blocked(`local changes in ${checkout.path} are in the way: ${firstFew(blockers)}`);
}

/** Throws `Blocked` if `advanceTrunk` would. Changes nothing. */
export async function checkWayIsClear(repo: Repository, branch: string, from: string, to: string): Promise<void> {
  const checkout = await checkoutOf(repo, branch);
  if (checkout) await refuseIfInTheWay(repo, checkout, from, to);
}

/**
 * False if trunk is no longer at `from`. Git holds the lock on trunk, and on the checkout's HEAD, from the comparison
 * until the files have moved, so nobody can commit or switch branches in between.
 */
export async function advanceTrunk(
  repo: Repository,
  { branch, from, to, why }: { branch: string; from: string | undefined; to: string; why: string },
  journal: (moving?: LandEntry['moving']) => Promise<void>,
): Promise<boolean> {
  const checkout = await checkoutOf(repo, branch);
  if (checkout && !from) throw new Blocked(`${branch} has no commit yet in ${checkout.path}`);
  const git = checkout ? repo.git.at(checkout.gitDir, checkout.path) : repo.git;
  const ref = HEADS + branch;
  let decide: (last: 'commit' | 'abort') => void = () => {};
  const decided = new Promise<string>((resolve) => {
    decide = resolve;
  });
  async function* commands(): AsyncGenerator<Buffer> {
    yield Buffer.from(`start\n${from ? `update ${ref} ${to} ${from}` : `create ${ref} ${to}`}\nprepare\n`);
    yield Buffer.from(`${await decided}\n`);
  }
  let isHalfMoved = false;
  const moveFiles = async ({ path: where, gitDir }: Checkout, old: string): Promise<void> => {
    if ((await currentBranch(git)) !== branch) throw new Blocked(`${where} has just left ${branch}`);
    await refuseIfInTheWay(repo, { path: where, gitDir }, old, to);
    const move = ['read-tree', '-m', '-u', '--no-recurse-submodules'];
    try {
      await git.text(['update-index', '-q', '--refresh'], { allow: [1] });
      await git.text([...move, '--dry-run', old, to]);
      isHalfMoved = true;
      await git.text([...move, old, to]);
    } catch (error) {
      throw new Blocked(`${where} cannot be fast-forwarded: ${messageOf(error)}`);
    }
  };

  let answers = '';
  let refusal: unknown;
  const lockFiles = [
    ...refLockFiles([ref], { deleting: false }),
    ...(checkout ? [path.relative(repo.commonDir, path.join(checkout.gitDir, 'HEAD.lock'))] : []),
  ];
  await journal(checkout && from ? { ...checkout, branch, from, to } : undefined);
  try {
    await withLockFiles(repo.commonDir, lockFiles, async (cwd) => {
      const config = [...DURABLE, 'core.filesRefLockTimeout=2000'];
      const transaction = git.stream(['update-ref', '-m', why, '--stdin'], { cwd, config, input: commands() });
      for await (const chunk of transaction) {
        const wasPrepared = answers.includes('prepare: ok');
        answers += chunk;
        if (wasPrepared || !answers.includes('prepare: ok')) continue;
        if (checkout && from) refusal = await moveFiles(checkout, from).catch((error: unknown) => error);
        decide(refusal ? 'abort' : 'commit');
      }
    });
  } catch (error) {
    refusal ??= error;
  }
  const now = refusal ? await branchHead(repo.git, branch) : to;
  if (checkout && from && isHalfMoved && now === from) {
    await putBack(repo, checkout, from, to).catch((cause: unknown) => {
      throw new Blocked(
        `${messageOf(refusal)}. Some files there could not be put back, which the next \`hermes land\` does: ${messageOf(cause)}`,
      );
    });
  }
  // On a full disk the entry stays as it is, which is harmless.
  await journal().catch(() => {});
  if (now === to) return true;
  if (!answers.includes('prepare: ok') && now !== from) return false;
  throw refusal;
}
