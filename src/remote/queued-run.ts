/** `hermes run --queue`: the same plan and the same report as a local run, with the work done by workers. */

import { setTimeout as sleep } from 'node:timers/promises';
import { HermesError, messageOf } from '../base/errors.js';
import { count } from '../base/text.js';
import type { AfterLane } from '../batch/after-lane.js';
import { type Claim, type Claiming, claimLanes, isFinished, membersOf } from '../batch/claim.js';
import { resultsOf } from '../batch/moved.js';
import { byMerit } from '../batch/rank.js';
import type { EndedClaim } from '../batch/report.js';
import type { Drivers } from '../drivers/drivers.js';
import { readRecord } from '../lane/read-log.js';
import { hasCommits, isAway, isBusy, isGood, type LaneRecord } from '../lane/record.js';
import { addEvents } from '../lane/write-log.js';
import { redactAll } from '../process/secrets.js';
import { ownerName } from '../session/owners.js';
import { withLock } from '../worktree/workspace.js';
import type { Address } from './address.js';
import { branchesOn, checkOnRemote, unpark } from './code.js';
import { QueueConnection } from './connection.js';
import { type Following, follow } from './follow.js';
import type { AttemptJob } from './jobs.js';
import { Mirror } from './mirror.js';
import { followBranches, moveTo } from './resume.js';
import { submit } from './submit.js';

export interface QueuedRun extends Omit<Following, 'names'> {
  drivers: Drivers;
  address: Address;
  claiming: Claiming;
  budget: AttemptJob['budget'];
  retryFailed?: boolean;
  /** Return once the lanes are on the queue. */
  detach?: boolean;
  push?: boolean;
  pullRequests?: boolean;
  afterLane: AfterLane;
  onPlanned(claims: readonly Claim[]): unknown;
}

/** For a worker that was started at the same moment. */
const WORKER_WAIT_MS = 3000;

async function requireWorker(connection: QueueConnection): Promise<number> {
  for (const deadline = Date.now() + WORKER_WAIT_MS; Date.now() < deadline; await sleep(200)) {
    const { length } = await connection.workers();
    if (length > 0) return length;
  }
  const { url, name, remote } = connection.address;
  throw new HermesError('not-found', `No worker serves the queue ${name} at ${url}. Nothing was submitted.`, {
    hint: `Run \`hermes worker --queue URL\` in a clone of ${remote}. If that has it under another address, give both the same --queue-name.`,
  });
}

export async function runQueued(run: QueuedRun): Promise<EndedClaim[]> {
  const { drivers, address, claiming, retryFailed, signal } = run;
  const { workspace } = drivers;
  const { repo, tell } = workspace;
  if (claiming.specs && JSON.stringify(redactAll(claiming.specs, drivers.redact)) !== JSON.stringify(claiming.specs))
    throw new HermesError('usage', 'A lane holds a secret, and the queue would store it. Nothing was submitted.', {
      hint: 'Set it on the workers, and name its variable instead.',
    });
  const [connection, owner] = [await QueueConnection.open(address), await ownerName()];
  const mirror = new Mirror(workspace, connection);
  const reread = async <T extends LaneRecord>(record: T): Promise<T> =>
    ((await readRecord(repo, record.name)) as T | undefined) ?? record;
  const refresh = (claims: readonly Claim[]): Promise<Claim[]> =>
    Promise.all(
      claims.map(async ({ record, attempts }) => ({
        record: await reread(record),
        attempts: await Promise.all(attempts.map(reread)),
      })),
    );

  /** `isDue` chooses among those that have ended, or are new. */
  const send = (
    find: () => Promise<Claim[]>,
    isDue: (claim: Claim, all: readonly Claim[]) => boolean,
  ): Promise<{ claims: Claim[]; sent: number }> =>
    withLock(repo, 'lanes', () =>
      withLock(repo, 'queue', async () => {
        const claims = await find();
        const isUnderWay = ({ record }: Claim): boolean => isAway(record);
        const chosen = claims.filter((claim) => !isUnderWay(claim) && isDue(claim, claims));
        const due = chosen.flatMap(membersOf).filter((one) => !isFinished(one, retryFailed));
        const needed = new Set(due.flatMap(({ needs }) => needs));
        const isUsed = (claim: Claim): boolean =>
          !isUnderWay(claim) &&
          Boolean(run.push || run.pullRequests || chosen.includes(claim) || needed.has(claim.record.name));
        await followBranches(workspace, address.remote, {
          due,
          results: claims.filter(isUsed).flatMap(resultsOf),
          run: claims,
        });
        if (chosen[0]) {
          const { commit, description } = chosen[0].record.run.base;
          await checkOnRemote(repo, address.remote, { commit, description: `the base, ${description}` }, signal);
          const workers = await requireWorker(connection);
          signal?.throwIfAborted();
          await submit(workspace, connection, { claims, chosen, owner, retryFailed, budget: run.budget });
          tell(
            'info',
            `Sent ${count(chosen.length, 'lane')} to ${address.url}, which has ${count(workers, 'worker')}.`,
          );
        }
        for (const { record, attempts } of await refresh(claims.filter(isUnderWay)))
          for (const one of [record, ...attempts])
            if (isBusy(one.state)) addEvents(workspace, one, { type: 'queue-changed', owner });
        return { claims, sent: chosen.length };
      }),
    );

  try {
    if (claiming.resume) {
      await moveTo(workspace, address, claiming);
      await mirror.pass();
    }
    const elsewhere = new Set((await branchesOn(repo, address.remote, repo.branchPrefix)).keys());
    let { claims } = await send(
      () => claimLanes(workspace, { ...claiming, elsewhere }),
      ({ record }) => !isFinished(record, retryFailed),
    );
    await run.onPlanned(claims);
    const names = new Set(claims.flatMap(({ record, attempts }) => [record, ...attempts].map(({ name }) => name)));
    // A lane that was under way while one of its needs was sent again has waited for the earlier result.
    const wasSkippedInVain = ({ record }: Claim, all: readonly Claim[]): boolean =>
      record.status === 'skipped' &&
      all
        .filter((one) => record.needs.includes(one.record.name))
        .every((one) => isGood(one.record.status) || wasSkippedInVain(one, all));
    const resent = new Set<string>();
    for (let sent = 1; sent > 0 && !run.detach; ) {
      await follow(workspace, connection, mirror, { ...run, names });
      if (signal?.aborted || !claiming.resume) break;
      ({ claims, sent } = await send(
        () => refresh(claims),
        (claim, all) => wasSkippedInVain(claim, all) && resent.size < resent.add(claim.record.name).size,
      ));
    }
    claims = await refresh(claims);
    for (const record of claims.flatMap((claim) => [...claim.attempts, claim.record])) {
      // Once this process has let go, whoever looks at them asks the queue.
      if (isBusy(record.state))
        await withLock(repo, 'queue', async () =>
          addEvents(workspace, await reread(record), { type: 'queue-changed' }),
        );
      else if (record.state !== 'landed') {
        const events = await run.afterLane.saveAndPublish(record);
        if (events.length > 0) addEvents(workspace, record, ...events);
      }
    }
    // Until every lane is through, one that is resumed may still need them.
    const members = claims.flatMap(membersOf);
    const isSpent =
      claims.every(({ record }) => isGood(record.status)) &&
      members.every((one) => !hasCommits(one) || one.pushed === one.head);
    const rounds = [...new Set(members.flatMap(({ queue }) => queue?.round ?? []))];
    if (isSpent && rounds.length > 0)
      await unpark(repo, address.remote, rounds).catch((error: unknown) =>
        tell('warning', `Could not delete the workers' result refs: ${messageOf(error)}`),
      );
    return claims.map(({ record, attempts }) => ({ record, attempts: attempts.toSorted(byMerit) }));
  } catch (cause) {
    if (cause instanceof HermesError || signal?.aborted) throw cause;
    throw new HermesError('failed', `The queue at ${address.url} failed: ${drivers.redact(messageOf(cause))}`, {
      hint: 'Try again with `hermes run --resume`.',
      cause,
    });
  } finally {
    connection.close();
  }
}
