import { changeRefs, HEADS, readRefs } from '../git/refs.js';
import { branchesInUse } from '../git/registrations.js';
import { type Repository, readConfig } from '../git/repository.js';
import { withLock } from './workspace.js';

export interface BranchAt {
  name: string;
  head: string;
}

/**
 * Deletes those of the branches that are still at their head and that nothing uses, with their config sections.
 * Returns why each of the others stays.
 */
export function deleteBranches(repo: Repository, branches: readonly BranchAt[]): Promise<Map<string, string>> {
  return withLock(repo, 'registry', async () => {
    const [kept, refs, config] = await Promise.all([
      branchesInUse(repo),
      readRefs(repo.git, HEADS),
      readConfig(repo.git, '--local'),
    ]);
    const targets = new Set([...refs.values()].map((ref) => ref.target));
    for (const { name, head } of branches) {
      const ref = refs.get(HEADS + name);
      if (ref && ref.oid !== head) kept.set(name, 'it has moved');
      else if (ref?.target || targets.has(HEADS + name)) kept.set(name, 'a symbolic ref involves it');
    }
    const doomed = branches.filter(({ name }) => !kept.has(name));
    await changeRefs(
      repo.git,
      doomed.flatMap(({ name, head }) => (refs.has(HEADS + name) ? { delete: HEADS + name, oid: head } : [])),
    );
    const sections = new Set([...config.keys()].map((key) => key.slice(0, key.lastIndexOf('.'))));
    for (const { name } of doomed.filter((branch) => sections.has(`branch.${branch.name}`))) {
      // The user's own git may hold config.lock. A section left behind does no harm.
      await repo.git.text(['config', '--local', '--remove-section', `branch.${name}`]).catch(() => {});
    }
    return new Map(branches.flatMap(({ name }) => (kept.has(name) ? [[name, kept.get(name) ?? '']] : [])));
  });
}
