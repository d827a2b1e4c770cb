/** A lane whose tree was removed keeps its commits on its branch, but the rest of its work only in an archive. */
import { readSaved } from '../archive/catalog.js';
import { shellWord } from '../base/text.js';
import type { Repository } from '../git/repository.js';
import type { Workspace } from '../worktree/workspace.js';
import type { KnownLane } from './overview.js';

/** The archive's ref, for each of these lanes that has one. */
export async function archivesOf(repo: Repository, lanes: readonly KnownLane[]): Promise<Map<KnownLane, string>> {
  const treeless = lanes.filter(({ tree, record }) => !tree && record && record.state !== 'landed');
  const saved = treeless.length > 0 ? await readSaved(repo) : [];
  return new Map(
    treeless.flatMap((lane) => {
      const { tree, created_at = 0 } = lane.record ?? {};
      const found = saved.find(
        ({ kind, name, createdMs }) => kind === 'archive' && name === tree && createdMs >= created_at,
      );
      return found ? [[lane, found.ref] as const] : [];
    }),
  );
}

export async function warnOfArchives({ repo, tell }: Workspace, lanes: readonly KnownLane[]): Promise<void> {
  for (const { name, record } of (await archivesOf(repo, lanes)).keys())
    tell(
      'warning',
      `The tree of ${name} was archived, so only its commits count here. \`hermes worktree restore ${shellWord(record?.tree ?? name)}\` brings back any other work.`,
    );
}
