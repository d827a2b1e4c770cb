/** Gives each lane of a run its name and its record, before anything starts. With `resume`, those that it had before. */

import { HermesError } from '../base/errors.js';
import { exists, randomHex } from '../base/files.js';
import { firstFew } from '../base/text.js';
import { HEADS, readRefs } from '../git/refs.js';
import { gitDirOf } from '../git/repository.js';
import { treePath } from '../git/trees-dirs.js';
import { isTreeOf } from '../lane/overview.js';
import { readRecords } from '../lane/read-log.js';
import { branchPrefixOf, isAway, isBusy, isGood, type LaneRecord, type LaneSpec, newRecord } from '../lane/record.js';
import { REDACTED, type Redact, redactAll } from '../process/secrets.js';
import type { Base } from '../worktree/base.js';
import { forgetLane } from '../worktree/lane-files.js';
import type { Workspace } from '../worktree/workspace.js';
import { adoptTree } from './adopt.js';
import { attemptNames } from './plan.js';

export type BatchRecord = LaneRecord & Required<Pick<LaneRecord, 'spec' | 'run'>>;

export interface Claim {
  record: BatchRecord;
  attempts: BatchRecord[];
}

/** Those that do its work: its attempts, or else the lane itself. */
export const membersOf = ({ record, attempts }: Claim): BatchRecord[] => (attempts.length > 0 ? attempts : [record]);

export interface Claiming {
  /** For `run.flags`. */
  flags?: string;
  /** Without any, those of the newest run. */
  specs?: readonly LaneSpec[];
  resume?: boolean;
  adopt?: boolean;
  /** Further names that are taken, such as on the remote. */
  elsewhere?: ReadonlySet<string>;
  redact: Redact;
  base(): Promise<Base>;
}

const isBatch = (record: LaneRecord): record is BatchRecord => record.spec !== undefined && record.run !== undefined;

/** The lanes of the run that `--resume` means: the newest that has one of `specs`, or with none the newest. */
export function runToResume(records: readonly LaneRecord[], specs?: readonly LaneSpec[]): BatchRecord[] {
  const lanes = records.filter(isBatch).filter(({ kind }) => kind === 'batch');
  const newest = lanes.findLast(({ spec }) => !specs || specs.some(({ key }) => key === spec.key))?.run;
  return lanes.filter(({ run }) => run.id === newest?.id).sort((a, b) => a.run.position - b.run.position);
}

export function isFinished({ status, state, merged_at }: LaneRecord, retryFailed = false): boolean {
  // One that `land --fix` was cut short in is that command's to finish.
  return state === 'landed' || merged_at !== undefined || isGood(status) || (state === 'failed' && !retryFailed);
}

/** The caller holds the `lanes` lock until it has written the records. */
export async function claimLanes(
  workspace: Workspace,
  { specs, resume, adopt, elsewhere, redact, base, flags }: Claiming,
): Promise<Claim[]> {
  const { repo } = workspace;
  const adopted = new Map<string, Partial<LaneRecord> | undefined>();
  for (const { key } of (adopt && specs) || []) adopted.set(key, await adoptTree(workspace, key));
  const [all, refs] = await Promise.all([readRecords(repo), readRefs(repo.git, `${HEADS}${repo.branchPrefix}*`)]);
  const earlier = resume ? all.filter(isBatch) : [];
  const ofRun = runToResume(earlier, specs);
  const newest = ofRun[0]?.run;
  if (!specs && !newest) throw new HermesError('not-found', `There is no run to resume in ${repo.root}.`);
  const run = { ...(newest ?? { id: randomHex(12), base: await base() }), ...(flags && { flags }) };

  const busy = new Set(all.filter(({ state }) => isBusy(state)).map(({ name }) => name));
  const given = new Set<string>();
  const isTaken = (name: string): boolean =>
    busy.has(name) ||
    elsewhere?.has(name) ||
    given.has(name) ||
    refs.has(HEADS + repo.branchPrefix + name) ||
    exists(treePath(repo, name));
  const now = Date.now();
  const clashes: string[] = [];
  const fresh: string[] = [];
  const claims = (specs ?? ofRun.map(({ spec }) => spec)).map((spec, position): Claim => {
    const before = ofRun.find((one) => one.spec.key === spec.key);
    const blank = (name: string, kind: LaneRecord['kind']): BatchRecord => {
      fresh.push(name);
      given.add(name);
      return {
        ...newRecord(name, kind, before ? branchPrefixOf(before) : repo.branchPrefix),
        created_at: now,
        spec,
        run: { ...run, position },
      };
    };
    if (before) {
      if (
        !isFinished(before, true) &&
        [...spec.check, ...(spec.command ?? [])].some((word) => word.includes(REDACTED))
      ) {
        throw new HermesError(
          'usage',
          `The command or check of ${before.name} held a secret, which was not stored. Nothing was started.`,
          { hint: 'Name the file again.' },
        );
      }
      checkResumable(before, redactAll(spec, redact));
      const attempts = attemptNames(before.name, spec).map(
        (name) => earlier.find((one) => one.name === name && one.run.id === run.id) ?? blank(name, 'attempt'),
      );
      for (const one of [before, ...attempts]) {
        const adminDir = gitDirOf(treePath(repo, one.name));
        if (one.state !== 'landed' && adminDir && !isTreeOf(one, { adminDir })) clashes.push(one.name);
      }
      return { record: { ...before, spec }, attempts: attempts.map((one) => ({ ...one, spec })) };
    }
    const taken = adopted.get(spec.key);
    // A further task does not free a lane of its check.
    const kept = spec.repository_check &&
      taken?.spec &&
      !taken.spec.repository_check && { check: taken.spec.check, repository_check: undefined };
    if (taken)
      return {
        record: {
          ...newRecord(spec.key, 'batch', repo.branchPrefix),
          ...taken,
          spec: { ...spec, ...kept },
          run: { ...run, position },
        },
        attempts: [],
      };
    let name = spec.key;
    const namesOf = (one: string): string[] => [one, ...attemptNames(one, spec)];
    for (let n = 2; !spec.named && namesOf(name).some(isTaken); n++) name = `${spec.key}-${n}`;
    clashes.push(...namesOf(name).filter(isTaken));
    return { record: blank(name, 'batch'), attempts: attemptNames(name, spec).map((one) => blank(one, 'attempt')) };
  });
  if (clashes.length > 0) {
    throw new HermesError(
      'exists',
      `There is already a tree, branch or running lane for ${firstFew(clashes)}. Nothing was started.`,
      {
        hint: `${resume ? 'Choose' : 'Pass --resume to continue an earlier run. Or choose'} other names, or clear the old ones with \`hermes worktree remove\` and \`git branch -m\`${elsewhere ? ', and on the remote with `git push REMOTE --delete hermes/NAME`' : ''}.`,
      },
    );
  }
  const names = new Map(claims.map(({ record }) => [record.spec.key, record.name]));
  for (const { record, attempts } of claims)
    for (const one of [record, ...attempts]) one.needs = record.spec.needs.flatMap((key) => names.get(key) ?? []);
  for (const name of fresh) forgetLane(repo, name);
  return claims;
}

/** A check or a budget may change between the two, but a finished lane must not pass for another task. */
function checkResumable(before: BatchRecord, now: LaneSpec): void {
  if (isBusy(before.state) && !isAway(before))
    throw new HermesError('busy', `The lane ${before.name} is still running. Nothing was started.`);
  const task = ({ prompt, command, needs, attempts, agent }: LaneSpec): string =>
    JSON.stringify([prompt, command, needs, attempts, agent]);
  if ((before.phase === undefined && !before.attempts && !isBusy(before.state)) || task(before.spec) === task(now))
    return;
  throw new HermesError(
    'usage',
    `The lane ${before.name} was started with another prompt, command, agent, needs or attempts. Nothing was started.`,
    {
      hint: 'Put it back as it was, or give the lane a new name.',
    },
  );
}
