/** Opens pull requests through the program `gh`, where we find no forge or no token ourselves. */
import { HermesError } from '../base/errors.js';
import { withoutUrlCredentials } from '../base/text.js';
import { childEnvironment } from '../process/environment.js';
import type { Workspace } from '../worktree/workspace.js';
import type { PullRequestOpener } from './forge.js';

/** `undefined` if it is not installed. */
export async function findGh({ repo }: Workspace): Promise<PullRequestOpener | undefined> {
  const { execa } = await import('execa');
  const env = { ...childEnvironment(), GH_PROMPT_DISABLED: '1' };
  const how = { cwd: repo.root, env, extendEnv: false, reject: false, timeout: 120_000 } as const;
  if ((await execa('gh', ['--version'], how)).failed) return undefined;
  const gh = async (
    args: readonly string[],
    flags: Record<string, string | undefined>,
    input = '',
  ): Promise<string> => {
    const given = Object.entries(flags).flatMap(([name, value]) => (value === undefined ? [] : `--${name}=${value}`));
    const { failed, stdout, stderr, timedOut } = await execa('gh', ['pr', ...args, ...given], { ...how, input });
    if (!failed) return stdout.trim();
    const cause = timedOut ? 'it timed out' : withoutUrlCredentials(stderr.trim().split('\n')[0] ?? '');
    throw new HermesError('failed', `gh failed: ${cause}`);
  };
  const numberIn = (url: string): number => Number(/(\d+)$/.exec(url)?.[1] ?? 0);
  return {
    async findOpen(head) {
      // Here it takes no OWNER:branch.
      const [branch, owner] = head.split(':').reverse();
      const listed = await gh(['list'], {
        head: branch,
        state: 'open',
        json: 'url,body,baseRefName,headRepositoryOwner',
      });
      const found = (
        JSON.parse(listed) as {
          url: string;
          body?: string;
          baseRefName?: string;
          headRepositoryOwner?: { login: string };
        }[]
      ).find(({ headRepositoryOwner }) => !owner || headRepositoryOwner?.login.toLowerCase() === owner.toLowerCase());
      return (
        found && { number: numberIn(found.url), url: found.url, body: found.body ?? '', base: found.baseRefName ?? '' }
      );
    },
    async open({ head, base, title, body, isDraft }) {
      const printed = await gh(
        ['create', ...(isDraft ? ['--draft'] : [])],
        { head, base, title, 'body-file': '-' },
        body,
      );
      const url = printed.split('\n').at(-1) ?? '';
      return { number: numberIn(url), url, body, base: base ?? '' };
    },
    async edit(number, { title, body, base }) {
      await gh(['edit', String(number)], { title, base, 'body-file': body && '-' }, body);
    },
  };
}
