/** Which server, and which of its queues. Nothing here loads Redis. */
import path from 'node:path';
import { HermesError } from '../base/errors.js';
import { realPath } from '../base/files.js';
import { createHash } from '../base/hash.js';
import { loadEnvFile } from '../config/env-file.js';
import type { Repository } from '../git/repository.js';
import { remotesOf } from '../git/trunk.js';
import { PASSWORD_VARIABLE } from '../process/environment.js';
import type { Workspace } from '../worktree/workspace.js';

/** It holds no password, so it may be stored and shown. */
export interface QueuePlace {
  url: string;
  name: string;
  /** The git remote that code moves through. */
  remote: string;
}

export interface Address extends QueuePlace {
  password?: string;
}

/** The error never quotes it: a password that was not encoded can end up in any of its parts. */
export function parseQueueUrl(given: string): Pick<Address, 'url' | 'password'> {
  const url = URL.canParse(given.trim()) ? new URL(given.trim()) : undefined;
  try {
    if (
      !url?.hostname ||
      !/^(redis|valkey)s?:$/.test(url.protocol) ||
      !/^(\/\d{0,5})?$/.test(url.pathname) ||
      url.search ||
      url.hash
    )
      throw new Error();
    const password = decodeURIComponent(url.password) || undefined;
    decodeURIComponent(url.username);
    url.pathname = url.pathname.replace(/^\/0*$/, '');
    url.password = '';
    return { url: url.href, password };
  } catch {
    throw new HermesError(
      'usage',
      'The queue must be redis://[USER:PASSWORD@]HOST[:PORT][/DB], or rediss:// for TLS.',
      {
        hint: `Percent-encode the password, or put it in ${PASSWORD_VARIABLE}.`,
      },
    );
  }
}

/** The same for each way of writing one repository's address, such as over HTTPS and over SSH. */
export function identityOf(url: string, root: string): string {
  const [, host, place] =
    /^(?:\w[\w+.-]*:\/\/(?:[^/]*@)?([^/:]*)(?::\d*)?|(?:[^/@]*@)?([^/:]+):(?!\/\/))(.*)/
      .exec(url)
      ?.filter((part) => part !== undefined) ?? [];
  const whole = host
    ? `${host}/${place?.replace(/^\/+/, '')}`.toLowerCase()
    : realPath(path.resolve(root, place ?? url));
  return whole.replace(/\/*(\.git)?\/*$/, '');
}

function remoteOf(repo: Repository): { remote: string; url: string } {
  const remote = repo.config.get('remote.pushdefault') ?? remotesOf(repo)[0];
  const url = remote && repo.config.get(`remote.${remote}.url`);
  if (remote && url) return { remote, url };
  throw new HermesError('not-found', `${repo.root} has no remote, and code moves between machines only through one.`);
}

/** A password in `--queue` is for that server alone. */
export async function withPassword({ home, queue }: Workspace, { url, name, remote }: QueuePlace): Promise<Address> {
  const given = queue === undefined ? undefined : parseQueueUrl(queue);
  const password =
    (given?.url === url && given.password) ||
    process.env[PASSWORD_VARIABLE] ||
    (await loadEnvFile(home))[PASSWORD_VARIABLE];
  return { url, name, remote, password: password || undefined };
}

/** `workspace.queue` is the URL. */
export function addressOf(workspace: Workspace, name?: string): Promise<Address> {
  if (name !== undefined && !/^[\w.-]{1,64}$/.test(name))
    throw new HermesError('usage', "A queue's name has up to 64 letters, digits and _ . -");
  const { remote, url } = remoteOf(workspace.repo);
  const own = createHash('sha256').update(identityOf(url, workspace.repo.root)).digest('hex').slice(0, 12);
  return withPassword(workspace, { url: parseQueueUrl(workspace.queue ?? '').url, name: name ?? own, remote });
}
