/** Judges every tree and branch of a repository. `list`, `--dry-run`, `prune` and the sweep all start from this. */

import path from 'node:path';
import { isInside, namesIn } from '../base/files.js';
import { GB } from '../base/text.js';
import { type Registration, readHeads, readRegistrations } from '../git/registrations.js';
import { STAGING_PREFIX } from '../git/trees-dirs.js';
import { loadProofCache, saveProofCache } from '../proof/proof-cache.js';
import { SNAPSHOTS_FOLDER, sharedBytes } from '../worktree/dependencies/snapshot-list.js';
import { readTreeRecord } from '../worktree/tree-record.js';
import type { Workspace } from '../worktree/workspace.js';
import { type BranchVerdict, judgeBranches, openBranchCases } from './branches.js';
import { type Case, decide, type Hearing, lookInside, openCases } from './facts.js';
import type { Rules, Verdict } from './judge.js';
import { type TrunkView, viewTrunk } from './trunk-view.js';

export interface PlanOptions {
  occasion: 'sweep' | 'prune';
  trees: boolean;
  branches: boolean;
  olderThanMs?: number;
  /** Look into every tree, for its size and its due date, even where the verdict does not need it. */
  thorough?: boolean;
  saveCache?: boolean;
}

export type JudgedCase = Case & { verdict: Verdict };

export interface Plan {
  rules: Rules;
  view: TrunkView;
  trees: JudgedCase[];
  /** Registrations outside `.worktrees/` whose folder is gone. Only an explicit prune looks at them. */
  orphans: JudgedCase[];
  external: Registration[];
  /** Things in `.worktrees/` that are not worktrees of this repository. */
  strays: string[];
  branches: BranchVerdict[];
  /** Some worktree's links need repair. */
  anyMoved: boolean;
}

export function rulesFor({ settings }: Workspace, occasion: Rules['occasion']): Omit<Rules, 'now'> {
  return { occasion, idleHours: settings.worktrees.idleHours, archiveDirty: settings.worktrees.archiveDirty };
}

export async function planSweep(workspace: Workspace, options: PlanOptions): Promise<Plan> {
  const { repo, home, settings } = workspace;
  const cache = loadProofCache(home, repo);
  const before = JSON.stringify(cache);
  const reading = readHeads(repo.git);
  const [view, registrations, heads] = await Promise.all([
    viewTrunk(workspace, cache),
    readRegistrations(repo, reading),
    reading,
  ]);
  const external = registrations.filter(({ place }) => place === 'external');
  const inScope = ({ place, folder }: Registration): boolean =>
    options.trees &&
    (place === 'tree' || (place === 'external' && folder === 'missing' && options.occasion === 'prune'));
  const cases = await openCases(workspace, registrations.filter(inScope));
  const branchCases = options.branches ? await openBranchCases(workspace, view, options.olderThanMs, heads) : [];
  const alsoProve = branchCases.flatMap(({ head, exempt }) => (exempt ? [] : head));
  const hearing: Hearing = { workspace, view, alsoProve, remotes: new Map() };
  // A listing needs nearly every proof, and git can work on them while the files are walked.
  if (options.thorough) void view.merges([...cases.flatMap(({ tree }) => tree.head ?? []), ...alsoProve]);

  const budget = settings.worktrees.maxTotalGb * GB;
  if (options.thorough || budget > 0) await lookInside(hearing, cases, () => options.thorough === true);
  const { olderThanMs, thorough: forecast } = options;
  const rules = { ...rulesFor(workspace, options.occasion), now: Date.now(), olderThanMs, forecast };
  const verdicts = await decide(hearing, cases, rules);
  const judged = cases.map((one, at) => ({ ...one, verdict: verdicts[at] as Verdict }));
  if (budget > 0) await applyBudget(hearing, judged, rules, budget);
  const branches = await judgeBranches(view, branchCases);

  if (options.saveCache && JSON.stringify(cache) !== before) {
    const live = options.branches ? [...branchCases, ...registrations].flatMap(({ head }) => head ?? []) : undefined;
    saveProofCache(home, repo, cache, live && new Set(live));
  }
  workspace.tell('progress', '');
  return {
    rules,
    view,
    trees: judged.filter(({ tree }) => tree.place === 'tree'),
    orphans: judged.filter(({ tree }) => tree.place === 'external'),
    external,
    strays: options.trees ? repo.treesDirs.flatMap((dir) => findStrays(dir, registrations)) : [],
    branches,
    anyMoved: registrations.some(({ moved }) => moved),
  };
}

/** Makes young trees due early, oldest first, until what would remain fits the budget. */
async function applyBudget(hearing: Hearing, judged: JudgedCase[], rules: Rules, budget: number): Promise<void> {
  let total = judged.reduce(
    (sum, { bytes = 0, verdict }) => sum + (verdict.verdict === 'keep' ? bytes : 0),
    sharedBytes(hearing.workspace.repo),
  );
  if (total <= budget) return;
  const young = judged
    .filter(({ verdict, bytes }) => verdict.code === 'skip-young' && bytes)
    .sort((a, b) => a.facts.lastChange - b.facts.lastChange);
  const early = young.map((one) => ({ ...one, facts: { ...one.facts, overBudget: true } }));
  for (const [at, verdict] of (await decide(hearing, early, rules)).entries()) {
    const one = young[at];
    if (total <= budget || !one || verdict.verdict === 'keep') continue;
    one.facts.overBudget = true;
    one.verdict = verdict;
    total -= one.bytes ?? 0;
  }
}

function findStrays(treesDir: string, registrations: readonly Registration[]): string[] {
  const paths = new Set(registrations.map((tree) => tree.path));
  const isFormerName = (dir: string): boolean =>
    registrations.some(({ adminDir }) => readTreeRecord(adminDir).former_name === path.basename(dir));
  return namesIn(treesDir)
    .filter((name) => !['.trash', SNAPSHOTS_FOLDER, '.DS_Store'].includes(name) && !name.startsWith(STAGING_PREFIX))
    .map((name) => path.join(treesDir, name))
    .filter((dir) => !paths.has(dir) && !registrations.some((tree) => isInside(dir, tree.path)) && !isFormerName(dir))
    .sort();
}
