/** Commits made on the user's behalf: in their name and with their signature, where they have set those up. */
import { isTrue, type Repository } from './repository.js';
import { DURABLE, type GitOptions } from './run.js';

/** A machine in CI often has no identity. Git's variables still win over these. */
export function asUser({ config }: Repository): GitOptions {
  const name = config.get('user.name') ? [] : ['user.name=Hermes'];
  const email = config.get('user.email') || process.env.EMAIL ? [] : ['user.email=hermes@localhost'];
  return { config: [...name, ...email] };
}

export interface NewCommit {
  tree: string;
  parents: readonly string[];
  message: string;
  /** `GIT_AUTHOR_*` variables. */
  author?: Record<string, string>;
}

export function commitTree(repo: Repository, { tree, parents, message, author }: NewCommit): Promise<string> {
  const sign = isTrue(repo.config.get('commit.gpgsign')) ? ['-S'] : [];
  const args = ['commit-tree', ...sign, ...parents.flatMap((parent) => ['-p', parent]), tree];
  const config = [...(asUser(repo).config ?? []), ...DURABLE];
  return repo.git.line(args, { config, env: author, input: `${message.replaceAll('\0', '').trimEnd()}\n` });
}

/** A commit for our own use, which no branch will have. It is never signed. */
export function scratchCommit(repo: Repository, treeish: string, parents: readonly string[]): Promise<string> {
  const args = ['commit-tree', '-m', 'hermes', ...parents.flatMap((parent) => ['-p', parent]), `${treeish}^{tree}`];
  return repo.git.line(args, asUser(repo));
}

export interface StoredCommit extends Pick<NewCommit, 'parents' | 'message' | 'author'> {
  oid: string;
  /** Such as `Signed-off-by: …`, a line each. */
  trailers: string[];
}

/** Those that `head` has and `without` lack, oldest first. */
export async function readCommits(
  { git }: Repository,
  head: string,
  without: readonly string[],
): Promise<StoredCommit[]> {
  const flags = [
    '-z',
    '--reverse',
    '--topo-order',
    '--date=raw',
    '--no-mailmap',
    '--no-notes',
    '--format=%H%x00%P%x00%an%x00%ae%x00%ad%x00%(trailers:only,unfold)%x00%B',
  ];
  const fields = await git.fields(['log', ...flags, head, ...without.map((oid) => `^${oid}`), '--']);
  return Array.from({ length: fields.length / 7 }, (_, at) => {
    const [oid = '', parents = '', name = '', email = '', date = '', trailers = '', message = ''] = fields.slice(
      at * 7,
      at * 7 + 7,
    );
    const author = name ? { GIT_AUTHOR_NAME: name, GIT_AUTHOR_EMAIL: email, GIT_AUTHOR_DATE: date } : undefined;
    return {
      oid,
      parents: parents.split(' ').filter(Boolean),
      message,
      author,
      trailers: trailers.split('\n').filter(Boolean),
    };
  });
}
