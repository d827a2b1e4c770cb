/** Opens the pull request of a lane that has been pushed, or brings it up to date. */
import { count } from '../base/text.js';
import type { Drivers } from '../drivers/drivers.js';
import { isRefusal, type PullRequestOpener } from '../forge/forge.js';
import { baseRemoteOf } from '../forge/locate.js';
import { isAncestor, mergeBase } from '../git/merges.js';
import { readBranchRefs, remotesOf, trackingRef, trunkAmong } from '../git/trunk.js';
import { readRecord } from '../lane/read-log.js';
import type { LaneRecord, Pull } from '../lane/record.js';
import type { Workspace } from '../worktree/workspace.js';
import { summaryOf, templateAt, titleOf, withSummary } from './describe.js';
import { type Destination, remoteBranchOf } from './destination.js';

export interface Opening {
  draft?: boolean;
  title?: string;
}

/** The open pull request of the one need that holds all the others. A fork's branch cannot be a base. */
async function stackFor(
  { repo }: Workspace,
  { opener, forkOwner }: Destination,
  record: LaneRecord,
): Promise<LaneRecord | undefined> {
  const [needs, names] = [[] as LaneRecord[], new Set(forkOwner ? [] : record.needs)];
  for (const name of names) {
    const need = await readRecord(repo, name);
    if (!need || need.run?.id !== record.run?.id || need.state === 'landed') continue;
    if (need.status === 'unchanged' && !need.pull) for (const further of need.needs) names.add(further);
    else if (need.pull && (await opener?.findOpen(need.pull.branch))) needs.push(need);
  }
  for (const need of needs) {
    const holds = await Promise.all(needs.map((other) => isAncestor(repo.git, other.head ?? '', need.head ?? '')));
    if (holds.every(Boolean)) return need;
  }
  return undefined;
}

/** The remote's branch that the lane was started from, or else trunk. With no `branch`, the forge's default is meant. */
async function targetOf(
  { repo, repoSettings }: Workspace,
  record: LaneRecord,
): Promise<{ branch?: string; tip?: string }> {
  const [refs, remote, start] = [await readBranchRefs(repo), baseRemoteOf(repo) ?? '', record.run?.base ?? record.base];
  const [trunk, folder] = [trunkAmong(repo, refs, repoSettings?.trunk), trackingRef(remote, '')];
  const tipOf = (branch = ''): string | undefined => refs.get(folder + branch)?.oid;
  const named = remotesOf(repo).reduce(
    (ref, one) => (ref.startsWith(`${one}/`) ? ref.slice(one.length + 1) : ref),
    start?.ref ?? '',
  );
  const atStart = [...refs].flatMap(([ref, { oid, target }]) =>
    ref.startsWith(folder) && !target && oid === start?.commit ? ref.slice(folder.length) : [],
  );
  const isOnTrunk =
    start && tipOf(trunk?.branch) && (await isAncestor(repo.git, start.commit, tipOf(trunk?.branch) ?? ''));
  const others = start?.source !== 'given' ? [] : named !== 'HEAD' && tipOf(named) ? [named] : isOnTrunk ? [] : atStart;
  const other = others.find((one) => one !== remoteBranchOf(record));
  if (other) return { branch: other, tip: tipOf(other) };
  return { branch: repoSettings?.trunk && trunk?.branch, tip: tipOf(trunk?.branch) ?? trunk?.remoteTip };
}

function explainRefusal(error: unknown): never {
  if (!isRefusal(error, 403) || !/Actions is not permitted/i.test((error as Error).message)) throw error;
  throw new Error(
    `${(error as Error).message} Turn on "Allow GitHub Actions to create and approve pull requests" under Settings, Actions, General, and run the job again.`,
  );
}

/** `isNew` is false for one that was open already. Its title and its draft state are then a person's to change. */
export async function openPullRequest(
  drivers: Drivers,
  destination: Destination,
  record: LaneRecord,
  { draft = false, title }: Opening = {},
): Promise<{ pull: Pull; isNew: boolean }> {
  const [{ workspace, redact }, { remote, forkOwner }] = [drivers, destination];
  const [{ repo, tell }, opener, branch] = [workspace, destination.opener as PullRequestOpener, remoteBranchOf(record)];
  const { head = '', base: start, pull: before } = record;
  if (before?.is_adopted) return { pull: before, isNew: false };
  const name = forkOwner ? `${forkOwner}:${branch}` : branch;
  const [open, need, target] = [
    await opener.findOpen(name),
    await stackFor(workspace, destination, record),
    await targetOf(workspace, record),
  ];
  const tip = need?.pushed ?? target.tip;
  const from = (tip && (await mergeBase(repo.git, tip, head))) || (start?.commit ?? head);
  // A later answer is about a follow-up, and not about the whole.
  const account = (open && before?.account) || record.answer;
  const summary = redact(await summaryOf(repo, record, { from, stackedOn: need?.pull?.number, account }));
  const known = { ...(open && before), remote, branch, account, stacked_on: need?.name };
  if (open) {
    const [body, below] = [
      withSummary(open.body, summary),
      before?.stacked_on && (await readRecord(repo, before.stacked_on)),
    ];
    const base = !need && below && open.base === below.pull?.branch ? below.pull.base : undefined;
    const change = {
      ...(body !== open.body && { body }),
      ...(title && { title: redact(title) }),
      ...(base && { base }),
    };
    if (Object.keys(change).length > 0) await opener.edit(open.number, change);
    return { pull: { ...known, number: open.number, url: open.url, base: base ?? open.base }, isNew: false };
  }
  const extra =
    start && tip && !record.needs.length
      ? Number(await repo.git.line(['rev-list', '--count', start.commit, `^${tip}`, '--']))
      : 0;
  if (extra > 0 && !/^(branch|pull-request)$/.test(start?.source ?? ''))
    tell(
      'warning',
      `${record.name} was started from ${count(extra, 'commit')} that the base of its pull request lacks, so that has them too.`,
    );
  const { number, url, base } = await opener
    .open({
      ...{ head: name, base: need?.pull?.branch ?? (target.branch || undefined), isDraft: draft },
      title: redact(title ?? (await titleOf(drivers, record, from))),
      body: [summary, await templateAt(repo, tip ?? from)].filter(Boolean).join('\n\n'),
    })
    .catch(explainRefusal);
  return { pull: { ...known, number, url, base }, isNew: true };
}
