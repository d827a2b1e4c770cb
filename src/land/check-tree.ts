/** The scratch tree in which a landing rebases and checks. It is set up once, and again only where a lane calls for that. */

import path from 'node:path';
import { messageOf } from '../base/errors.js';
import { deleteFolder } from '../base/files.js';
import { readChanges } from '../git/changes.js';
import { asUser } from '../git/commits.js';
import type { Registration } from '../git/registrations.js';
import { DURABLE } from '../git/run.js';
import { scanTree } from '../inspect/scan.js';
import type { ScanEntry } from '../inspect/walk.js';
import { runChecks } from '../lane/check.js';
import type { CheckResult } from '../lane/record.js';
import { prepareTree } from '../lifecycle/prepare.js';
import { markRun } from '../process/leftovers.js';
import type { Redact } from '../process/secrets.js';
import { placeOf, type TreePlace } from '../sandbox/place.js';
import { endWatch } from '../sandbox/ref-watch.js';
import { backendOf, closeShell } from '../sandbox/shell.js';
import type { StagedTree } from '../worktree/build.js';
import { checkOut } from '../worktree/create.js';
import { leaveInstalls } from '../worktree/dependencies/used-installs.js';
import { treeEnvironment } from '../worktree/environment.js';
import { hookOf, mayRun, runHook } from '../worktree/hooks.js';
import { copyIncluded, findIncluded } from '../worktree/include.js';
import { isUnder } from '../worktree/patterns.js';
import { setupInputMatcher } from '../worktree/setup-inputs.js';
import { fillSubmodules } from '../worktree/submodules.js';
import { readTreeRecord, updateTreeRecord } from '../worktree/tree-record.js';
import type { HookRequest, Workspace } from '../worktree/workspace.js';

export class CheckTree {
  readonly #workspace: Workspace;
  readonly #staged: StagedTree;
  readonly #tree: Registration;
  readonly #redact: Redact;
  readonly #signal: AbortSignal | undefined;
  readonly #setupMarker = markRun();
  #filled = false;
  #hooked = false;
  /** The commit at which setup last ran, and what it left that git does not track. */
  #prepared: { commit: string; commands: string[]; notReady: string[]; extras: Map<string, string> } | undefined;

  constructor(workspace: Workspace, staged: StagedTree, redact: Redact, signal?: AbortSignal) {
    this.#workspace = workspace;
    this.#staged = staged;
    this.#tree = {
      ...staged,
      name: path.basename(staged.path),
      place: 'staging',
      folder: 'linked',
      moved: false,
      head: null,
      branch: null,
    };
    this.#redact = redact;
    this.#signal = signal;
  }

  get #place(): TreePlace {
    return placeOf(this.#workspace, this.#tree);
  }

  /** All that git does not track, parents first, each with a stamp. */
  async #extras(): Promise<Map<string, string>> {
    const { git, path: dir } = this.#staged;
    const tops = new Set(
      (await git.fields(['ls-files', '-z', '--others', '--directory'])).map((name) => name.replace(/\/$/, '')),
    );
    const entries = tops.size > 0 ? [...(await scanTree(dir)).entries.values()] : [];
    const stampOf = ({ kind, size, mtimeMs }: ScanEntry): string => (kind === 'folder' ? kind : `${size} ${mtimeMs}`);
    return new Map(entries.filter(({ name }) => isUnder(tops, name)).map((entry) => [entry.name, stampOf(entry)]));
  }

  /** Nothing that an earlier lane's check wrote is left to make this one pass. If it changed what setup made, all that goes. */
  async #moveTo(commit: string): Promise<void> {
    const { git } = this.#staged;
    if (!this.#filled) await checkOut(this.#workspace, this.#staged, this.#signal);
    this.#filled = true;
    // A check may have left a branch checked out, which a reset would move.
    await git.text(['checkout', '--quiet', '--force', '--detach', commit], { signal: this.#signal });
    const extras = await this.#extras();
    if ([...(this.#prepared?.extras ?? [])].some(([name, stamp]) => extras.get(name) !== stamp))
      this.#prepared = undefined;
    const deleted = new Set<string>();
    for (const name of extras.keys()) {
      if (this.#prepared?.extras.has(name) || isUnder(deleted, name)) continue;
      await deleteFolder(path.join(this.#staged.path, name));
      deleted.add(name);
    }
  }

  /** The commits after `upstream`, on top of `onto`. Gives the new head, or the files that conflict. */
  async rebase(head: string, upstream: string, onto: string): Promise<{ commit: string } | { conflicts: string[] }> {
    const { git } = this.#staged;
    await this.#moveTo(head);
    const config = [
      ...(asUser(this.#workspace.repo).config ?? []),
      ...DURABLE,
      'rerere.enabled=false',
      'rebase.updateRefs=false',
    ];
    const args = [
      'rebase',
      '--quiet',
      '--merge',
      '--no-autosquash',
      '--no-autostash',
      '--no-fork-point',
      '--reapply-cherry-picks',
      '--onto',
      onto,
      upstream,
    ];
    try {
      await git.text(args, { config });
      return { commit: await git.line(['rev-parse', '--verify', 'HEAD']) };
    } catch (error) {
      const conflicts = await git.fields(['diff-files', '-z', '--name-only', '--diff-filter=U']);
      await git.text(['rebase', '--abort'], { allow: [128] });
      if (conflicts.length === 0) throw error;
      return { conflicts: [...new Set(conflicts)] };
    }
  }

  async #setUp(commit: string): Promise<void> {
    const [workspace, tree, before] = [this.#workspace, this.#tree, this.#prepared];
    const hook = await hookOf(workspace, 'setup', tree.path);
    if (before && JSON.stringify(before.commands) === JSON.stringify(hook.commands)) {
      const [changes = []] = await readChanges(workspace.repo.git, [{ from: before.commit, to: commit }]);
      const isInput = await setupInputMatcher(workspace, tree.path, hook.commands);
      // A check may have written in a submodule, where git's list of extras does not reach.
      if (!changes.some((one) => isInput(one.path)))
        return void (await fillSubmodules(workspace.repo, { ...this.#staged, finalPath: tree.path }, this.#signal));
    }
    if (before) {
      // What it installed for a lane that was then set aside must not stay.
      this.#prepared = undefined;
      await this.#moveTo(commit);
    }
    await this.#setupMarker.stopLeftovers();
    await closeShell(this.#place);
    const included = await copyIncluded(workspace, this.#staged, await findIncluded(workspace));
    updateTreeRecord(tree.adminDir, { included });
    const allowed = async (request: HookRequest): Promise<boolean> => {
      const may = await mayRun(workspace, request);
      this.#hooked ||= may && !request.origin;
      return may;
    };
    const { notReady } = await prepareTree(workspace, tree, {
      env: this.#setupMarker.env,
      signal: this.#signal,
      allowed,
    });
    this.#prepared = { commit, commands: hook.commands, notReady, extras: await this.#extras() };
  }

  /** `alter` may change the files once they are set up. */
  async check(commit: string, commands: readonly string[], alter?: () => void): Promise<CheckResult | undefined> {
    await this.#moveTo(commit);
    try {
      await this.#setUp(commit);
    } catch (error) {
      this.#signal?.throwIfAborted();
      return { command: 'setup', passed: false, exit_code: null, output: this.#redact(messageOf(error)) };
    }
    await (await backendOf(this.#place))?.clearOutputs();
    alter?.();
    const marker = markRun();
    const env = { ...treeEnvironment(this.#tree), ...marker.env };
    return runChecks(this.#workspace, this.#tree, commands, {
      env,
      redact: this.#redact,
      signal: this.#signal,
    }).finally(() => marker.stopLeftovers().then(() => endWatch(this.#place)));
  }

  /** What the tree lacked at its last check, a sentence each. */
  get notReady(): string[] {
    return this.#prepared?.notReady ?? [];
  }

  async close(): Promise<void> {
    await this.#setupMarker.stopLeftovers();
    await closeShell(this.#place);
    const [workspace, tree] = [this.#workspace, this.#tree];
    const hook = this.#hooked && (await hookOf(workspace, 'teardown', tree.path));
    if (hook && (await mayRun(workspace, hook)))
      await runHook(workspace, hook, tree).catch((error: unknown) => workspace.tell('warning', messageOf(error)));
    if (workspace.inRun) leaveInstalls(workspace.repo, tree.path, readTreeRecord(tree.adminDir).installs);
  }
}
