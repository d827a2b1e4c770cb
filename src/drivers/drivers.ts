/** Chooses the driver for each lane of a run or a landing, and holds what those share. */

import pLimit from 'p-limit';
import { BUILT_IN, checkInstalled, findAgent } from '../agent/external/presets.js';
import { type ModelConfig, resolveModel } from '../agent/model-config.js';
import type { Approve } from '../agent/tools/tool.js';
import type { CheckoutPlace } from '../checkpoint/capture.js';
import { loadEnvFile } from '../config/env-file.js';
import { fixedModel, fixedSettingsOf } from '../conversation/fixed-settings.js';
import { loadRedactor } from '../extension/secrets.js';
import { mainFolder } from '../git/repository.js';
import { commitHooksIn } from '../lane/commit.js';
import type { Driver } from '../lane/driver.js';
import { untilWithdrawn } from '../lane/questions.js';
import type { LaneRecord, LaneSpec } from '../lane/record.js';
import type { LaneOptions } from '../lane/with-lane.js';
import type { Redact } from '../process/secrets.js';
import type { SessionStore } from '../session/store.js';
import type { Workspace } from '../worktree/workspace.js';
import { commandDriver } from './command.js';
import { otherAgentDriver } from './other-agent.js';

export interface DriverOptions {
  apiKey?: string;
  /** Asked about one dangerous command at a time. Without it, such commands are refused. */
  approve?: (request: { lane: string; command: string; reason: string }, signal: AbortSignal) => Promise<boolean>;
  /** With no `approve`, a lane waits for `answerLane` in place of refusing. The built-in agent may also ask questions. */
  ask?: boolean;
}

export class Drivers {
  readonly workspace: Workspace;
  readonly redact: Redact;
  readonly #options: DriverOptions;
  readonly #secrets: string[];
  readonly #questions = pLimit(1);
  #store: Promise<SessionStore> | undefined;

  private constructor(workspace: Workspace, options: DriverOptions, secrets: string[], redact: Redact) {
    [this.workspace, this.#options, this.#secrets, this.redact] = [workspace, options, secrets, redact];
  }

  /** `secret` is one more that nobody may see, such as the queue's password. */
  static async load(workspace: Workspace, options: DriverOptions, secret?: string): Promise<Drivers> {
    const also = [options.apiKey, secret].filter((one) => one !== undefined);
    return new Drivers(
      workspace,
      options,
      also,
      await loadRedactor(workspace, { dirs: [mainFolder(workspace.repo)], also }),
    );
  }

  /** What `withLane` needs of a lane's spec. */
  optionsFor(spec: LaneSpec): Omit<LaneOptions, 'tree'> {
    const [{ workspace }, { key, prompt, check, retries, timeout_ms, max_tokens, max_cost }] = [this, spec];
    const limits = { retries, timeout_ms, max_tokens, max_cost };
    const commitAs = prompt ?? `Run the lane ${key}`;
    // A hook may hold messages to a convention, which the task's first line would not meet.
    const messageFor = async (tree: CheckoutPlace): Promise<string | undefined> =>
      prompt && workspace.repoSettings?.commitHooks && commitHooksIn(workspace.repo, tree.path).includes('commit-msg')
        ? this.writeMessage(spec, tree)
        : undefined;
    return { workspace, secrets: { also: this.#secrets }, prompt, commitAs, messageFor, check, ...limits };
  }

  /** For what is uncommitted in the tree, in the repository's style. `undefined` if there is no model, or it does not answer. */
  async writeMessage(spec: LaneSpec, tree: CheckoutPlace, thread?: string): Promise<string | undefined> {
    const model = await this.#modelOf(spec.agent === BUILT_IN ? spec : { ...spec, flags: {} }, thread).catch(
      () => undefined,
    );
    if (!model) return undefined;
    const { writeCommitMessage } = await import('./commit-message.js');
    const redact = await loadRedactor(this.workspace, {
      dirs: [mainFolder(this.workspace.repo), tree.path],
      also: this.#secrets,
    });
    return writeCommitMessage(this.workspace, tree, { model, task: spec.prompt, redact });
  }

  /** For a pull request. `undefined` if there is no model, or it does not answer. */
  async writeTitle({ spec, session }: LaneRecord, text: string): Promise<string | undefined> {
    const model = await this.#modelOf({ flags: spec?.agent === BUILT_IN ? spec.flags : {} }, session).catch(
      () => undefined,
    );
    return model && (await import('./commit-message.js')).writeTitle(model, text, this.redact);
  }

  /** That of the lane's session, if it has one. */
  async #modelOf({ flags }: Pick<LaneSpec, 'flags'>, thread?: string): Promise<ModelConfig> {
    const [{ home, settings }, { apiKey }] = [this.workspace, this.#options];
    const [session, variables] = [
      thread ? (await this.#openStore()).tipOf(thread) : undefined,
      await loadEnvFile(home),
    ];
    const fixed = session && fixedSettingsOf(session);
    return fixed
      ? fixedModel(session, fixed, { apiKey, baseUrl: flags.baseUrl }, { settings, variables })
      : resolveModel({ ...flags, apiKey }, settings, variables);
  }

  #openStore(): Promise<SessionStore> {
    this.#store ??= import('../session/store.js').then(({ openSessionStore }) => openSessionStore(this.workspace.home));
    return this.#store;
  }

  #approverFor(lane: string): Approve | undefined {
    const { approve, ask } = this.#options;
    if (ask && !approve) return (_, signal) => untilWithdrawn(signal).then(() => false);
    return (
      approve && ((request, signal) => this.#questions(() => !signal.aborted && approve({ ...request, lane }, signal)))
    );
  }

  /** Throws if the lane's agent could not start. Nothing runs until the driver's first turn. */
  async driverFor(spec: LaneSpec, lane = spec.key, thread?: string): Promise<Driver> {
    const { home, settings, repo } = this.workspace;
    if (spec.command) return commandDriver(spec.command);
    if (spec.agent !== BUILT_IN) {
      const agent = findAgent(spec.agent, settings, spec.flags);
      checkInstalled(agent, agent.headless);
      return otherAgentDriver(agent, { approve: this.#approverFor(lane) });
    }
    const [model, store] = [await this.#modelOf(spec, thread), await this.#openStore()];
    const projects = [repo.here?.path ?? repo.root, repo.root];
    await (await import('../extension/skills.js')).checkSkills({ home, settings, projects }, spec.flags.skills);
    const { builtInDriver } = await import('./built-in.js');
    return builtInDriver({ home, model, settings, store, secrets: this.#secrets }, spec, {
      approve: this.#approverFor(lane),
      ask: this.#options.ask ? (_, signal) => untilWithdrawn(signal) : undefined,
    });
  }

  async close(): Promise<void> {
    (await this.#store?.catch(() => undefined))?.close();
  }
}
