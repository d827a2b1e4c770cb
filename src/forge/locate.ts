/**
 * Finds a repository's forge, and the token for it. Each token has one host, which only the user's environment, the
 * profile's `.env` or `gh` can name. A remote's URL merely chooses among those, so a clone cannot draw a token to itself.
 */
import { HermesError } from '../base/errors.js';
import { isLoopback } from '../base/http.js';
import { withoutUrlCredentials } from '../base/text.js';
import { loadEnvFile } from '../config/env-file.js';
import type { Repository } from '../git/repository.js';
import { remotesOf } from '../git/trunk.js';
import { childEnvironment, type Environment, withoutServiceTokens } from '../process/environment.js';
import type { Workspace } from '../worktree/workspace.js';
import { type Forge, type ForgeAddress, tokenAdvice } from './forge.js';

export interface Site {
  /** With its port, if it is reached over HTTP. */
  host: string;
  /** For a site that is reached over HTTP: its URL, up to `OWNER/NAME`. */
  root?: string;
  repo: string;
}

/** `OWNER/NAME`, with nothing that could lead elsewhere in a URL. */
export const isRepoName = (text: string): boolean => /^(?!\.+\/)[\w.-]+\/(?!\.+$)[\w.-]+$/.test(text);

/** From the URL of a remote or a web page. A local path has none. */
export function siteOf(given: string): Site | undefined {
  const text = given.includes('://') ? given : given.replace(/^([^/:]+):\/?/, 'ssh://$1/');
  const url = URL.canParse(text) ? new URL(text) : undefined;
  const parts = url?.pathname.replace(/(\.git)?\/*$/, '').split('/') ?? [];
  const repo = parts.slice(-2).join('/');
  if (!url?.hostname || !isRepoName(repo)) return undefined;
  if (!/^https?:$/.test(url.protocol)) return { host: url.hostname.toLowerCase(), repo };
  return { host: url.host, root: url.origin + parts.slice(0, -2).join('/'), repo };
}

async function run(program: string, args: readonly string[]): Promise<string> {
  const { execa } = await import('execa');
  const env = withoutServiceTokens(childEnvironment());
  const how = { cwd: '/', env, extendEnv: false, stdin: 'ignore', reject: false, timeout: 10_000 } as const;
  const { failed, stdout } = await execa(program, args, how);
  return failed ? '' : stdout.trim();
}

function urlIn(variables: Environment, name: string): URL | undefined {
  const value = variables[name]?.trim();
  if (!value) return undefined;
  const text = value.includes('://') ? value : `https://${value}`;
  if (URL.canParse(text) && /^https?:/i.test(text)) return new URL(text);
  throw new HermesError('config', `${name} must be an http:// or https:// URL.`);
}

const baseOf = (url: URL): string => url.origin + url.pathname.replace(/\/+$/, '');

const githubApiOf = (host: string): string =>
  host === 'github.com' || host.endsWith('.ghe.com') ? `https://api.${host}` : `https://${host}/api/v3`;

type Host = Omit<ForgeAddress, 'repo'>;

/** The hosts that the user has named, each with its token. The first is the one for `GITHUB_REPOSITORY`. */
function namedHosts(variables: Environment): Host[] {
  const first = (...names: string[]): string | undefined => names.map((name) => variables[name]?.trim()).find(Boolean);
  const [api, host, gitea] = ['GITHUB_API_URL', 'GH_HOST', 'GITEA_URL'].map((name) => urlIn(variables, name));
  const github = api ? baseOf(api) : githubApiOf(host?.host ?? 'github.com');
  const usual = ['GH_TOKEN', 'GITHUB_TOKEN'];
  const enterprise = github.endsWith('/api/v3') ? ['GH_ENTERPRISE_TOKEN', 'GITHUB_ENTERPRISE_TOKEN'] : [];
  return [
    // Gitea's and Forgejo's own Actions set GitHub's variables.
    github.endsWith('/api/v1')
      ? { kind: 'gitea', api: github, token: first(...(gitea ? [] : ['GITEA_TOKEN']), ...usual) }
      : { kind: 'github', api: github, token: first(...enterprise, ...usual) },
    ...(gitea
      ? [
          {
            kind: 'gitea',
            api: `${baseOf(gitea).replace(/\/api\/v1$/, '')}/api/v1`,
            token: first('GITEA_TOKEN'),
          } as const,
        ]
      : []),
    { kind: 'github', api: githubApiOf('github.com') },
  ];
}

const webHostOf = (api: string): string => new URL(api).host.replace(/^api\./, '');

/** SSH has a port of its own, so there the name decides. */
const serves = ({ api }: Host, { host, root }: Site): boolean =>
  (root ? webHostOf(api) : webHostOf(api).replace(/:\d+$/, '')) === host.replace(/^(www|ssh)\.(?=github\.com$)/, '');

const tokenOfGh = async (host: string): Promise<string | undefined> =>
  (await run('gh', ['auth', 'token', `--hostname=${host}`])) || undefined;

const withToken = async (host: Host): Promise<Host> =>
  host.token || host.kind !== 'github' ? host : { ...host, token: await tokenOfGh(webHostOf(host.api)) };

async function hostOf(site: Site, variables: Environment): Promise<Host | undefined> {
  const serving = namedHosts(variables).filter((host) => serves(host, site));
  const named = serving.find(({ token }) => token) ?? serving[0];
  if (named) return withToken(named);
  const token = variables.GITEA_TOKEN?.trim();
  if (token && site.root && isLoopback(site.root) && !variables.GITEA_URL)
    return { kind: 'gitea', api: `${site.root}/api/v1`, token };
  const ofGh = await tokenOfGh(site.host);
  return ofGh ? { kind: 'github', api: githubApiOf(site.host), token: ofGh } : undefined;
}

/** The remote that pull requests go to. In a fork's clone that is not the one that branches are pushed to. */
export function baseRemoteOf(repo: Repository): string | undefined {
  const remotes = remotesOf(repo);
  const chosen = remotes.find((name) => repo.config.get(`remote.${name}.gh-resolved`) === 'base');
  return chosen ?? (remotes.includes('upstream') ? 'upstream' : remotes[0]);
}

/** As its URL is written, then after git's `insteadOf`, then with the host that an SSH alias stands for. */
async function* sitesOf(repo: Repository, remote: string): AsyncGenerator<Site> {
  const written = siteOf(repo.config.get(`remote.${remote}.url`) ?? '');
  if (written) yield written;
  const site = siteOf(await repo.git.line(['remote', 'get-url', '--', remote]));
  if (site && site.host !== written?.host) yield site;
  const host = site && !site.root && /^hostname (\S+)$/m.exec(await run('ssh', ['-G', '--', site.host]))?.[1];
  if (host && host !== site.host) yield { ...site, host };
}

const variablesOf = async ({ home }: Workspace): Promise<Environment> => ({
  ...(await loadEnvFile(home)),
  ...Object.fromEntries(Object.entries(process.env).filter(([, value]) => value)),
});

async function addressOf(workspace: Workspace): Promise<ForgeAddress | undefined> {
  const [variables, remote] = [await variablesOf(workspace), baseRemoteOf(workspace.repo)];
  const [named] = namedHosts(variables) as [Host];
  const repo = variables.GITHUB_REPOSITORY?.trim();
  if (repo && !isRepoName(repo)) throw new HermesError('config', 'GITHUB_REPOSITORY must be OWNER/NAME.');
  for await (const site of remote ? sitesOf(workspace.repo, remote) : []) {
    const host = await hostOf(site, variables);
    if (host && (host.token || host.api === named.api || !repo)) return { ...host, repo: site.repo };
  }
  return repo ? { ...(await withToken(named)), repo } : undefined;
}

export async function connect(
  { home }: Pick<Workspace, 'home'>,
  address: ForgeAddress,
  signal?: AbortSignal,
): Promise<Forge> {
  const Kind = address.kind === 'github' ? (await import('./github.js')).GitHub : (await import('./gitea.js')).Gitea;
  return new Kind(address, home, signal);
}

/** By the settings of one command, so that a hundred lanes ask `gh` once. */
const addresses = new WeakMap<object, Map<string, Promise<ForgeAddress | undefined>>>();

export async function findForge(workspace: Workspace, signal?: AbortSignal): Promise<Forge | undefined> {
  const [known, { root }] = [addresses.get(workspace.settings) ?? new Map(), workspace.repo];
  const finding: Promise<ForgeAddress | undefined> = known.get(root) ?? addressOf(workspace);
  addresses.set(workspace.settings, known.set(root, finding));
  const address = await finding;
  return address && connect(workspace, address, signal);
}

/** For a link. `undefined` if its host is no forge that we know of. */
export async function forgeAt(workspace: Workspace, site: Site, signal?: AbortSignal): Promise<Forge | undefined> {
  const variables = await variablesOf(workspace);
  const own = (await findForge(workspace))?.address;
  // A link is anybody's text, so it cannot name a server on this machine as a remote can.
  const host =
    own && serves(own, site)
      ? own
      : await hostOf(site, { ...variables, ...(!variables.GITEA_URL && { GITEA_TOKEN: '' }) });
  return host && connect(workspace, { ...host, repo: site.repo }, signal);
}

export function whyNoForge({ repo }: Workspace): string {
  const remote = baseRemoteOf(repo);
  if (!remote) return 'the repository has no remote';
  const site = siteOf(repo.config.get(`remote.${remote}.url`) ?? '');
  if (!site) return `the remote ${remote} is on no forge. Set GITHUB_API_URL and GITHUB_REPOSITORY`;
  const root = withoutUrlCredentials(site.root ?? `https://${site.host}`);
  return `no token is set for ${site.host}. For Gitea or Forgejo set GITEA_URL=${root} and GITEA_TOKEN, and for GitHub Enterprise run \`gh auth login --hostname ${site.host}\``;
}

/** For what cannot be done without one, and its token. */
export async function requireForge(workspace: Workspace, signal?: AbortSignal): Promise<Forge> {
  const forge = await findForge(workspace, signal);
  if (forge?.address.token) return forge;
  const why = forge
    ? `no token is set for ${webHostOf(forge.address.api)}. ${tokenAdvice(forge.address)}`
    : whyNoForge(workspace);
  throw new HermesError('config', `This needs the repository's forge, but ${why}.`);
}
