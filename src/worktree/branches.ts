import { dropBranchSections } from '../git/config-sections.js';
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
    const present = doomed.filter(({ name }) => refs.has(HEADS + name));
    await changeRefs(
      repo.git,
      present.map(({ name, head }) => ({ delete: HEADS + name, oid: head })),
    );
    for (const [name, use] of await putBackIfUsed(repo, present)) kept.set(name, use);
    const sections = new Set([...config.keys()].map((key) => key.slice(0, key.lastIndexOf('.'))));
    const gone = doomed.map(({ name }) => name).filter((name) => !kept.has(name));
    await dropBranchSections(
      repo,
      gone.filter((name) => sections.has(`branch.${name}`)),
    );
    return new Map(branches.flatMap(({ name }) => (kept.has(name) ? [[name, kept.get(name) ?? '']] : [])));
  });
}

/** The user's git does not wait for our lock, so it may have checked one out between the check and the deletion. */
async function putBackIfUsed(repo: Repository, deleted: readonly BranchAt[]): Promise<[string, string][]> {
  if (deleted.length === 0) return [];
  const used = await branchesInUse(repo).catch(() => new Map<string, string>());
  const wanted = deleted.filter(({ name }) => used.has(name));
  await changeRefs(
    repo.git,
    wanted.map(({ name, head }) => ({ create: HEADS + name, oid: head })),
  );
  return wanted.map(({ name }) => [name, used.get(name) ?? '']);
}
