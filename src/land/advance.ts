/** Moves trunk, and with it the checkout that has trunk out. Either both move, or neither does. */
import fs from 'node:fs';
import path from 'node:path';
import { HermesError, messageOf } from '../base/errors.js';
import { lstatIfAny, removeIfEmpty } from '../base/files.js';
import { firstFew } from '../base/text.js';
import { readChanges, readSteps } from '../git/changes.js';
import { refLockFiles, withLockFiles } from '../git/lock-files.js';
import { branchHead, currentBranch, HEADS } from '../git/refs.js';
import { branchesInUse, readHeads } from '../git/registrations.js';
import { type Checkout, gitDirOf, type Repository } from '../git/repository.js';
import { DURABLE, type Git, linesOf } from '../git/run.js';
import { readIndex } from '../git/status.js';
import { operationUnderWay } from '../inspect/git-state.js';
import { filesInTheWay } from '../inspect/in-the-way.js';
import { scratchParent, withScratch } from '../worktree/workspace.js';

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
  const [where, another] = heads.flatMap(([place, head], at) =>
    head.branch !== branch ? [] : at === 0 ? repo.root : place,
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

/** After a checkout that failed half way, as on a filter: undoes the files that hold exactly what it wrote, and no other. */
async function putBack(repo: Repository, git: Git, where: string, from: string, to: string): Promise<void> {
  const [changes = []] = await readChanges(git, [{ from, to }]);
  const differing = await withScratch(scratchParent(repo), async (scratch) => {
    const inCopy = { env: { GIT_INDEX_FILE: path.join(scratch, 'index') }, config: ['core.splitIndex=false'] };
    await git.text(['read-tree', to], inCopy);
    await git.text(['update-index', '-q', '--refresh'], { ...inCopy, allow: [1] });
    return new Set(await git.fields(['diff-files', '-z', '--name-only'], inCopy));
  });
  for (const { path: file, kind } of changes) {
    if (kind === 'D' || differing.has(file) || lstatIfAny(path.join(where, file))?.isDirectory()) continue;
    fs.rmSync(path.join(where, file), { force: true });
    for (let folder = path.dirname(file); folder !== '.'; folder = path.dirname(folder))
      removeIfEmpty(path.join(where, folder));
  }
  const index = await readIndex(git);
  const missing = changes
    .map((one) => one.path)
    .filter((file) => index.get(file)?.skipWorktree === false && !lstatIfAny(path.join(where, file)));
  await git.text(['checkout-index', '-u', '-z', '--stdin'], { input: linesOf(missing, '\0') });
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
  branch: string,
  from: string | undefined,
  to: string,
  why: string,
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
  const moveFiles = async ({ path: where, gitDir }: Checkout, old: string): Promise<void> => {
    if ((await currentBranch(git)) !== branch) throw new Blocked(`${where} has just left ${branch}`);
    await refuseIfInTheWay(repo, { path: where, gitDir }, old, to);
    const move = ['read-tree', '-m', '-u', '--no-recurse-submodules'];
    try {
      await git.text(['update-index', '-q', '--refresh'], { allow: [1] });
      await git.text([...move, '--dry-run', old, to]);
      await git.text([...move, old, to]).catch(async (error: unknown) => {
        const stuck = await putBack(repo, git, where, old, to).then(
          () => '',
          (cause) => `. Some files there have the lane's content, and could not be put back: ${messageOf(cause)}`,
        );
        throw new Error(messageOf(error) + stuck);
      });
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
    if (!answers.includes('prepare: ok') && (await branchHead(repo.git, branch)) !== from) return false;
    throw error;
  }
  if (refusal) throw refusal;
  return true;
}
