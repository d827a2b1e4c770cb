/**
 * Trial merges run in a throw-away repository that borrows the real one's objects. Nothing is written to the real one,
 * and none of its merge drivers, attributes or settings can make a merge drop a change.
 */
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { deflateSync } from 'node:zlib';
import { composeCommit, lookUp } from '../git/objects.js';
import { isPartialClone, type Repository } from '../git/repository.js';
import { Git, linesOf } from '../git/run.js';
import { withScratch } from '../worktree/workspace.js';

/** Does `container` already hold all that `head` changed since `base`? */
export interface Trial {
  container: string;
  head: string;
  base: string;
  /** The commit to merge into. Defaults to the container. */
  into?: string;
}

/** True for each trial whose merge is clean and gives the container's own tree. */
export async function runTrials(repo: Repository, trials: readonly Trial[]): Promise<boolean[]> {
  if (trials.length === 0) return [];
  const commits = [
    ...new Set(trials.flatMap(({ container, head, base, into = container }) => [container, head, base, into])),
  ];
  const found = await lookUp(
    repo.git,
    commits.map((commit) => `${commit}^{tree}`),
  );
  const trees = new Map(commits.map((commit, at) => [commit, found[at]]));

  return withScratch(os.tmpdir(), async (dir) => {
    const git = createLab(repo, dir);
    // Git 2.39 cannot be told the base, so each side becomes a child of a copy of it. That also spares it the history.
    const written = new Set<string>();
    const copyOf = (commit: string, parents: string[]): string => {
      const tree = trees.get(commit);
      if (!tree) throw new Error(`the commit ${commit} cannot be read`);
      const { oid, bytes } = composeCommit(repo.objectFormat, { tree, parents, message: 'trial', at: 0 });
      if (!written.has(oid)) writeLoose(dir, oid, bytes);
      written.add(oid);
      return oid;
    };
    const pairs = trials.map(({ container, head, base, into = container }) => {
      const root = copyOf(base, []);
      return `${copyOf(into, [root])} ${copyOf(head, [root])}`;
    });

    const results: (string | undefined)[] = [];
    while (results.length < pairs.length) {
      // In a partial clone git dies on a blob that was never fetched. That trial proves nothing; the rest go on.
      const allow = isPartialClone(repo) ? [128] : [];
      const args = ['merge-tree', '--write-tree', '--stdin', '--name-only', '--no-messages'];
      results.push(...parseMerges(await git.text(args, { input: linesOf(pairs.slice(results.length)), allow })));
      if (results.length >= pairs.length) break;
      if (allow.length === 0) throw new Error(`git merge-tree answered ${results.length} of ${pairs.length} questions`);
      results.push(undefined);
    }
    return trials.map(({ container }, at) => results[at] === trees.get(container));
  });
}

/** The tree of each clean merge, and `undefined` for each conflict. */
function parseMerges(output: string): (string | undefined)[] {
  return output
    .split('\0\0')
    .slice(0, -1)
    .map((record) => {
      const [status, tree] = record.split('\0');
      if (status !== '0' && status !== '1') throw new Error(`git merge-tree printed something unexpected: ${record}`);
      return status === '1' ? tree : undefined;
    });
}

function createLab(repo: Repository, dir: string): Git {
  const version = repo.objectFormat === 'sha1' ? '0' : `1\n[extensions]\nobjectFormat = ${repo.objectFormat}`;
  const objects = path.join(repo.commonDir, 'objects').replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n');
  const files = {
    HEAD: 'ref: refs/heads/none\n',
    config: `[merge]\ndirectoryRenames = false\n[core]\nbare = true\nrepositoryFormatVersion = ${version}\n`,
    'objects/info/alternates': `"${objects}"\n`,
    // This file outranks every other source of attributes.
    'info/attributes': '* !merge\n',
    'refs/.keep': '',
  };
  for (const [name, text] of Object.entries(files)) {
    fs.mkdirSync(path.dirname(path.join(dir, name)), { recursive: true });
    fs.writeFileSync(path.join(dir, name), text);
  }
  const env = {
    GIT_CONFIG_GLOBAL: '/dev/null',
    GIT_CONFIG_NOSYSTEM: '1',
    GIT_CONFIG_COUNT: undefined,
    GIT_CONFIG_PARAMETERS: undefined,
  };
  return new Git(dir, [`--git-dir=${dir}`], { env });
}

function writeLoose(dir: string, oid: string, bytes: Buffer): void {
  const folder = path.join(dir, 'objects', oid.slice(0, 2));
  fs.mkdirSync(folder, { recursive: true });
  fs.writeFileSync(
    path.join(folder, oid.slice(2)),
    deflateSync(Buffer.concat([Buffer.from(`commit ${bytes.length}\0`), bytes])),
  );
}
