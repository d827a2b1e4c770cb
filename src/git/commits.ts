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
