/** The lanes that a run's options ask for: from a file, from prompts or from labelled issues. */

import { extensionFlags } from '../agent/flags.js';
import { HermesError } from '../base/errors.js';
import { runToResume } from '../batch/claim.js';
import { parseLaneFile } from '../batch/lane-file.js';
import { type LaneDefinition, type LaneSource, planLanes } from '../batch/plan.js';
import { shardOf } from '../batch/shard.js';
import type { Drivers } from '../drivers/drivers.js';
import { repositoryCheck } from '../lane/check.js';
import { readRecords } from '../lane/read-log.js';
import type { LaneSpec } from '../lane/record.js';
import type { Workspace } from '../worktree/workspace.js';
import type { RunLanesOptions } from './options.js';

function sourceOf({ lanes, file, resume, retryFailed }: RunLanesOptions): LaneSource | undefined {
  if (lanes && file) throw new HermesError('usage', 'Give a file of lanes or prompts, not both.');
  if (file) return parseLaneFile(file.name, file.text, file.format);
  if (lanes)
    return {
      lanes: lanes.map((lane, at) => ({
        values: typeof lane === 'string' ? { prompt: lane } : { ...lane },
        line: at + 1,
        lines: {},
      })),
    };
  if (resume || retryFailed) return undefined;
  throw new HermesError('usage', 'There are no lanes to run.', {
    hint: 'Give a file, - for stdin, or -z "…" for each prompt.',
  });
}

/** With `resume`, those that have a lane in the run of an earlier `--issues` are part of it again. */
async function labelledLanes(
  workspace: Workspace,
  { issues: label = '', lanes, file, resume, retryFailed, signal }: RunLanesOptions,
): Promise<LaneDefinition[]> {
  if (lanes || file) throw new HermesError('usage', '--issues goes with no file and no prompt.');
  const [{ requireForge }, { lanesOfIssues }] = await Promise.all([
    import('../forge/locate.js'),
    import('./issue-lanes.js'),
  ]);
  const issues = await (await requireForge(workspace, signal)).labelledIssues(label);
  const numbers = new Set<number | undefined>(issues.map(({ number }) => number));
  const earlier =
    resume || retryFailed
      ? runToResume((await readRecords(workspace.repo)).filter(({ spec }) => numbers.has(spec?.issue)))
      : [];
  const taken = await lanesOfIssues(workspace, issues, ({ name }) => !earlier.some((one) => one.name === name));
  for (const { number } of issues)
    if (taken.has(number)) workspace.tell('info', `Issue #${number} has a lane already: ${taken.get(number)}.`);
  if (issues.length === 0) workspace.tell('info', `No open issue has the label ${label}.`);
  return issues.flatMap(({ number }) => (taken.has(number) ? [] : { issue: number }));
}

/** `undefined` if the newest run is to be resumed as it was given. */
export async function specsOf(drivers: Drivers, options: RunLanesOptions): Promise<LaneSpec[] | undefined> {
  const { workspace, redact } = drivers;
  const { provider, baseUrl, api, yolo, acceptHooks, shard, defaults = {} } = options;
  const labelled = options.issues === undefined ? undefined : await labelledLanes(workspace, options);
  if (labelled?.length === 0) return [];
  const source = sourceOf(labelled ? { lanes: labelled } : options);
  if (!source) {
    if ([shard, provider, baseUrl, api, yolo, ...Object.values(defaults)].every((one) => one === undefined))
      return undefined;
    throw new HermesError(
      'usage',
      'With no file, --resume continues the lanes as they were given. Name the file too, to change them.',
    );
  }
  if (baseUrl?.includes('?'))
    throw new HermesError('usage', "A lane's URL is stored, so it may have no query. Set OPENAI_BASE_URL instead.");
  const all = planLanes(source, {
    settings: workspace.settings,
    redact,
    given: defaults,
    isRemote: workspace.queue !== undefined,
    flags: { provider, baseUrl, api, yolo, acceptHooks, ...extensionFlags(options) },
  });
  const specs = shard ? shardOf(all, shard) : all;
  const check = specs.some(({ repository_check }) => repository_check) ? await repositoryCheck(workspace) : [];
  return specs.map((spec) => (spec.repository_check ? { ...spec, check } : spec));
}
