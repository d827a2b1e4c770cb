import { HermesError } from '../base/errors.js';
import { isAncestor } from './merges.js';
import { HEADS, isBranchName, type Ref, readRefs } from './refs.js';
import { DEFAULT_BRANCH_PREFIX, type Repository } from './repository.js';

export interface Trunk {
  branch: string;
  /** The remote that holds it, if one does. */
  remote?: string;
  remoteTip?: string;
  localTip?: string;
}

const USUAL_NAMES = ['main', 'master', 'trunk'];

/** Remote names, the likeliest home of trunk first. */
export function remotesOf(repo: Repository): string[] {
  const names = [...repo.config.keys()].flatMap((key) => /^remote\.([^-].*)\.url$/.exec(key)?.[1] ?? []);
  return [...new Set([...['origin', 'upstream'].filter((name) => names.includes(name)), ...names])];
}

export function trackingRef(remote: string, branch: string): string {
  return `refs/remotes/${remote}/${branch}`;
}

/** Uses only what the repository already knows. `configured` is `branch` or `remote/branch`. */
export async function findTrunk(repo: Repository, configured?: string): Promise<Trunk | undefined> {
  return trunkAmong(repo, await readBranchRefs(repo), configured);
}

export function readBranchRefs(repo: Repository): Promise<Map<string, Ref>> {
  return readRefs(repo.git, HEADS, 'refs/remotes/');
}

export function trunkAmong(repo: Repository, refs: ReadonlyMap<string, Ref>, configured?: string): Trunk | undefined {
  const remotes = remotesOf(repo);
  const named = (branch: string, only?: string): Trunk | undefined => {
    const tracked = remotes.find((name) => name === repo.config.get(`branch.${branch}.remote`));
    const choices = only ? [only] : [...(tracked ? [tracked] : []), ...remotes];
    const holder = choices.find((name) => refs.has(trackingRef(name, branch)));
    const localTip = refs.get(HEADS + branch)?.oid;
    if (!holder && !localTip) return undefined;
    // A bare clone has a remote but no remote-tracking refs until something is fetched.
    const remote = holder ?? only ?? tracked ?? (repo.bare ? remotes[0] : undefined);
    return { branch, remote, remoteTip: holder && refs.get(trackingRef(holder, branch))?.oid, localTip };
  };

  if (configured !== undefined) {
    if (!isBranchName(configured))
      throw new HermesError('config', `The trunk setting "${configured}" is no branch name.`);
    const remote = remotes.find((name) => configured.startsWith(`${name}/`));
    return remote ? named(configured.slice(remote.length + 1), remote) : named(configured);
  }
  const declared = remotes.flatMap((remote) => {
    const target = refs.get(trackingRef(remote, 'HEAD'))?.target;
    return target?.startsWith(trackingRef(remote, '')) ? target.slice(trackingRef(remote, '').length) : [];
  });
  const usual = [...USUAL_NAMES, repo.config.get('init.defaultbranch') ?? 'main', 'develop'];
  const found = [...declared.slice(0, 1), ...usual].flatMap((branch) => named(branch) ?? []);
  if (found.length > 0) return found.find((trunk) => trunk.remoteTip) ?? found[0];

  // With a choice of branches, a guess could make trunk of a throw-away one, and the real one "merged".
  const ordinary = (prefix: string): string[] =>
    branchesUnder(refs, prefix).filter(
      (branch) => ![DEFAULT_BRANCH_PREFIX, repo.branchPrefix].some((ours) => branch.startsWith(ours)),
    );
  const onRemotes = remotes.flatMap((remote) => ordinary(trackingRef(remote, '')));
  const [only, another] = onRemotes.length > 0 ? onRemotes : ordinary(HEADS);
  return only && !another ? named(only) : undefined;
}

function branchesUnder(refs: ReadonlyMap<string, Ref>, prefix: string): string[] {
  return [...refs].flatMap(([name, ref]) => (name.startsWith(prefix) && !ref.target ? name.slice(prefix.length) : []));
}

/** The commits that count as trunk, the remote's first. */
export function tipsOf(trunk: Trunk | undefined): string[] {
  return [...new Set([trunk?.remoteTip, trunk?.localTip].filter((tip) => tip !== undefined))];
}

/** The local trunk, unless that is only behind the remote's. */
export async function newestTipOf({ git }: Repository, { localTip, remoteTip }: Trunk): Promise<string | undefined> {
  return localTip && remoteTip && (await isAncestor(git, localTip, remoteTip)) ? remoteTip : (localTip ?? remoteTip);
}
