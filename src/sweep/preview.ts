/** A prune that does only what its preview showed. Neither fetches, since a newer trunk could make more trees due. */

import { HermesError } from '../base/errors.js';
import { createHash } from '../base/hash.js';
import type { Workspace } from '../worktree/workspace.js';
import { type PruneReport, sweepRepository } from './prune.js';

const PRUNE = { occasion: 'prune', trees: true, branches: true, fetch: false } as const;

/** `version` names what would be done to what, and leaves out the reasons, whose ages keep growing. */
export async function previewPrune(workspace: Workspace): Promise<PruneReport & { version: string }> {
  const report = await sweepRepository(workspace, { ...PRUNE, dryRun: true });
  const deeds = report.actions.map((action) => action.replace(/ \(.*/s, '')).sort();
  return { ...report, version: createHash('sha1').update(JSON.stringify(deeds)).digest('hex') };
}

export async function pruneAsPreviewed(
  workspace: Workspace,
  version: string,
  signal?: AbortSignal,
): Promise<PruneReport> {
  if ((await previewPrune(workspace)).version !== version)
    throw new HermesError('busy', 'What is due has changed since the preview. Nothing was pruned.');
  return sweepRepository(workspace, { ...PRUNE, signal });
}
