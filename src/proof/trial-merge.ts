/**
 * Trial merges run in a throw-away repository that borrows the real one's objects. Nothing is written to the real one,
 * and none of its merge drivers, attributes or settings can make a merge drop a change.
 */
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { allSettled } from '../base/tasks.js';
import { composeCommit, lookUp, writeLoose } from '../git/objects.js';
import { isPartialClone, type Repository } from '../git/repository.js';
import { Git, linesOf } from '../git/run.js';
import { dropScratch, makeScratch } from '../worktree/workspace.js';
import { type Claim, findRefuted } from './added-lines.js';

/** Does `container` already hold all that `head` changed since `base`? */
export interface Trial {
  container: string;
  head: string;
  base: string;
  /** The commit to merge into. Defaults to the container. */
  into?: string;
}

const MAX_PROCESSES = 4;
const TRIALS_PER_PROCESS = 16;
/** So few trials cost less than another git process would. */
export const FEW_TRIALS = 8;

/** The repository is made when it is first needed. Call `close` to delete it. */
export class Lab {
  readonly #repo: Repository;
  readonly #trees = new Map<string, string | undefined>();
  readonly #written = new Set<string>();
  #place: Promise<{ dir: string; git: Git }> | undefined;

  constructor(repo: Repository) {
    this.#repo = repo;
  }

  #open(): Promise<{ dir: string; git: Git }> {
    this.#place ??= makeScratch(os.tmpdir()).then(async (dir) => {
      try {
        return { dir, git: createLab(this.#repo, dir) };
      } catch (error) {
        await dropScratch(dir);
        throw error;
      }
    });
    return this.#place;
  }

  async close(): Promise<void> {
    const place = await this.#place?.catch(() => undefined);
    if (place) await dropScratch(place.dir);
  }

  /** The claims, less those that a look at their lines shows a trial would deny. */
  async plausible<T extends Claim>(claims: readonly T[]): Promise<T[]> {
    const refuted = claims.length > FEW_TRIALS ? await findRefuted((await this.#open()).git, claims) : undefined;
    return claims.filter((claim) => !refuted?.has(claim));
  }

  /** True for each trial whose merge is clean and gives the container's own tree. */
  async run(trials: readonly Trial[]): Promise<boolean[]> {
    if (trials.length === 0) return [];
    const { dir, git } = await this.#open();
    const trees = this.#trees;
    const named = new Set(
      trials.flatMap(({ container, head, base, into = container }) => [container, head, base, into]),
    );
    const commits = [...named].filter((commit) => !trees.has(commit));
    const found = await lookUp(
      this.#repo.git,
      commits.map((commit) => `${commit}^{tree}`),
    );
    for (const [at, commit] of commits.entries()) trees.set(commit, found[at]);

    // Git 2.39 cannot be told the base, so each side becomes a child of a copy of it. That also spares it the history.
    const pairs = trials.map(({ container, head, base, into = container }) => {
      const root = this.#copyOf(dir, base, []);
      return `${this.#copyOf(dir, into, [root])} ${this.#copyOf(dir, head, [root])}`;
    });
    const most = Math.min(MAX_PROCESSES, os.availableParallelism());
    const shares = Math.min(most, Math.ceil(pairs.length / TRIALS_PER_PROCESS));
    const answers = await allSettled(
      Array.from({ length: shares }, (_, share) =>
        this.#merge(
          git,
          pairs.filter((_, at) => at % shares === share),
        ),
      ),
    );
    const results = pairs.map((_, at) => answers[at % shares]?.[Math.floor(at / shares)]);
    return trials.map(({ container }, at) => results[at] === trees.get(container));
  }

  #copyOf(dir: string, commit: string, parents: string[]): string {
    const tree = this.#trees.get(commit);
    if (!tree) throw new Error(`the commit ${commit} cannot be read`);
    const { oid, bytes } = composeCommit(this.#repo.objectFormat, { tree, parents, message: 'trial', at: 0 });
    if (!this.#written.has(oid)) writeLoose(dir, oid, bytes);
    this.#written.add(oid);
    return oid;
  }

  async #merge(git: Git, pairs: readonly string[]): Promise<(string | undefined)[]> {
    const results: (string | undefined)[] = [];
    // In a partial clone git dies on a blob that was never fetched. That trial proves nothing; the rest go on.
    const allow = isPartialClone(this.#repo) ? [128] : [];
    const args = ['merge-tree', '--write-tree', '--stdin', '--name-only', '--no-messages'];
    while (results.length < pairs.length) {
      results.push(...parseMerges(await git.text(args, { input: linesOf(pairs.slice(results.length)), allow })));
      if (results.length >= pairs.length) break;
      if (allow.length === 0) throw new Error(`git merge-tree answered ${results.length} of ${pairs.length} questions`);
      results.push(undefined);
    }
    return results;
  }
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
    config: `[merge]\ndirectoryRenames = false\n[core]\nbare = true\ncompression = 0\nfsync = none\nrepositoryFormatVersion = ${version}\n`,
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
