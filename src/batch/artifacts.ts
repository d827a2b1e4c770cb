/** What a run leaves in a folder, for a machine that will not be there afterwards. */

import fs from 'node:fs';
import path from 'node:path';
import { readSaved } from '../archive/catalog.js';
import { exportSaved } from '../archive/transfer.js';
import { HEADS } from '../git/refs.js';
import { treeGit } from '../git/registrations.js';
import { treeOf } from '../lane/overview.js';
import { logReader } from '../lane/read-log.js';
import { hasCommits, type LaneRecord } from '../lane/record.js';
import { withSurvey } from '../lane/survey.js';
import { rulesFor } from '../sweep/plan.js';
import { removeTree } from '../sweep/remove-trees.js';
import type { Workspace } from '../worktree/workspace.js';

/** Archives and removes a lane's tree. Returns the archive's ref, if the tree held anything. Throws if it has to stay. */
export async function archiveLane(workspace: Workspace, record: LaneRecord): Promise<string | undefined> {
  const tree = await treeOf(workspace.repo, record);
  if (!tree) return undefined;
  // There are only seconds left, and a teardown could take them all.
  const outcome = await removeTree(workspace, tree, {
    rules: rulesFor(workspace, 'remove'),
    skipTeardown: true,
    deleteLater: true,
  });
  if (outcome.status === 'removed') return outcome.archive;
  if (outcome.status !== 'gone') throw new Error(outcome.verdict.reason);
  return undefined;
}

/** Its log, and its archive as an export, or else its commits as a bundle and the rest as a patch. No ignored file is in them. */
export async function saveArtifacts(workspace: Workspace, dir: string, record: LaneRecord): Promise<void> {
  const { repo } = workspace;
  const { name, branch, run, archive } = record;
  const place = (ending: string): string => path.join(dir, name + ending);
  const log = logReader(repo, name)();
  if (log) fs.writeFileSync(place('.log'), log, { mode: 0o600 });
  const saved = archive && (await readSaved(repo)).find(({ ref }) => ref === archive);
  if (saved) {
    fs.rmSync(place('.hermes.tar.gz'), { force: true });
    await exportSaved(workspace, saved, place('.hermes.tar.gz'), false);
    return;
  }
  const tree = await treeOf(workspace.repo, record);
  if (!tree && record.queue && run && hasCommits(record))
    await repo.git.text(['bundle', 'create', '--quiet', place('.bundle'), HEADS + branch, `^${run.base.commit}`]);
  if (!tree?.head || !run) return;
  const { head } = tree;
  const git = treeGit(repo, tree);
  // In the middle of a rebase, each of the two has commits that the other lacks.
  const tips = [HEADS + branch, 'HEAD', `^${run.base.commit}`];
  if ((await git.line(['rev-list', '--count', ...tips, '--'])) !== '0')
    await git.text(['bundle', 'create', '--quiet', place('.bundle'), ...tips]);
  if (record.status === 'passed') return;
  const lane = { name, tree, branch, head };
  await withSurvey(repo, { trunk: undefined }, [lane], async ({ lanes: [found], errors, inLab }) => {
    if (!found) throw new Error(errors[0]);
    if (found.commit !== head)
      await fs.promises.writeFile(
        place('.patch'),
        repo.git.stream(['diff-tree', '-r', '--patch', '--binary', head, found.commit], inLab),
      );
  });
}
