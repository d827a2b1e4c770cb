/** Gets a lane's work off this machine: as a branch on the remote, and as a pull request. */
import { HermesError } from '../base/errors.js';
import { fenced } from '../base/markup.js';
import { withoutUrlCredentials } from '../base/text.js';
import { pushCommit } from '../git/remote.js';
import { findTrunk, remotesOf } from '../git/trunk.js';
import { strandedSubmodule } from '../inspect/stranded.js';
import { branchPrefixOf, type LaneRecord } from '../lane/record.js';
import { subjectOf } from '../lifecycle/commit-work.js';
import { childEnvironment } from '../process/environment.js';
import type { Workspace } from '../worktree/workspace.js';

export interface Destination {
  remote: string;
  /** The branch that pull requests go to. Without one, `gh` takes the repository's default. */
  trunk?: string;
}

async function gh({ repo }: Workspace, args: readonly string[], input = ''): Promise<string> {
  const { execa } = await import('execa');
  const env = { ...childEnvironment(), GH_PROMPT_DISABLED: '1' };
  const { failed, code, stdout, stderr, timedOut } = await execa('gh', args, {
    cwd: repo.root,
    env,
    extendEnv: false,
    input,
    reject: false,
    timeout: 120_000,
  });
  if (!failed) return stdout;
  if (code === 'ENOENT') throw new HermesError('not-found', '--pr needs the program gh, which is not on the PATH.');
  throw new HermesError(
    'failed',
    `gh failed: ${timedOut ? 'it timed out' : withoutUrlCredentials(stderr.trim().split('\n')[0] ?? '')}`,
  );
}

/** Throws if there is nowhere to publish to, so that no lane runs in vain. */
export async function findDestination(workspace: Workspace, pullRequests: boolean): Promise<Destination> {
  const { repo, repoSettings } = workspace;
  const trunk = await findTrunk(repo, repoSettings?.trunk);
  // In a fork's clone, trunk may be on upstream, while branches go to origin.
  const remote = repo.config.get('remote.pushdefault') ?? remotesOf(repo)[0];
  if (!remote) throw new HermesError('not-found', `${repo.root} has no remote to push to. Nothing was started.`);
  if (pullRequests) await gh(workspace, ['--version']);
  return { remote, trunk: repoSettings?.trunk ? trunk?.branch : undefined };
}

export async function pushLane({ repo }: Workspace, { remote }: Destination, record: LaneRecord): Promise<void> {
  const { name, run, head = '' } = record;
  const stranded = await strandedSubmodule(repo, run?.base.commit ?? head, head);
  if (stranded) throw new Error(stranded);
  await pushCommit(repo, remote, head, branchPrefixOf(record) + name, record.branch);
}

/** Returns its URL. One that is open already is left as it is. */
export async function openPullRequest(
  workspace: Workspace,
  { trunk }: Destination,
  record: LaneRecord,
  title: string,
): Promise<string> {
  const { name, answer, check, needs } = record;
  const head = `--head=${branchPrefixOf(record)}${name}`;
  const [open] = JSON.parse(await gh(workspace, ['pr', 'list', head, '--state=open', '--json=url'])) as {
    url: string;
  }[];
  if (open) return open.url;
  const body = [
    answer && `The agent's account:\n\n${fenced(answer)}`,
    check ? `This check passed:\n\n${fenced(check.command)}` : 'No check was run.',
    needs.length > 0 && `It includes the work of these lanes:\n\n${fenced(needs.join('\n'))}`,
  ];
  const args = [
    'pr',
    'create',
    head,
    ...(trunk ? [`--base=${trunk}`] : []),
    `--title=${subjectOf(title) || name}`,
    '--body-file=-',
  ];
  return (await gh(workspace, args, body.filter(Boolean).join('\n\n'))).trim().split('\n').at(-1) ?? '';
}
