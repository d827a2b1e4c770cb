/** Chooses the driver for each lane of a run or a landing, and holds what those share. */

import pLimit from 'p-limit';
import { BUILT_IN, checkInstalled, findAgent } from '../agent/external/presets.js';
import { type ModelConfig, resolveModel } from '../agent/model-config.js';
import type { Approve } from '../agent/tools/tool.js';
import { loadEnvFile } from '../config/env-file.js';
import { loadRedactor } from '../extension/secrets.js';
import { mainFolder } from '../git/repository.js';
import type { Driver } from '../lane/driver.js';
import type { LaneSpec } from '../lane/record.js';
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
  optionsFor({ key, prompt, check, retries, timeout_ms, max_tokens, max_cost }: LaneSpec): Omit<LaneOptions, 'tree'> {
    const limits = { retries, timeout_ms, max_tokens, max_cost };
    const commitAs = prompt ?? `Run the lane ${key}`;
    return { workspace: this.workspace, secrets: { also: this.#secrets }, prompt, commitAs, check, ...limits };
  }

  async #modelOf({ flags }: LaneSpec): Promise<ModelConfig> {
    const { home, settings } = this.workspace;
    return resolveModel({ ...flags, apiKey: this.#options.apiKey }, settings, await loadEnvFile(home));
  }

  #openStore(): Promise<SessionStore> {
    this.#store ??= import('../session/store.js').then(({ openSessionStore }) => openSessionStore(this.workspace.home));
    return this.#store;
  }

  #approverFor(lane: string): Approve | undefined {
    const { approve } = this.#options;
    return (
      approve && ((request, signal) => this.#questions(() => !signal.aborted && approve({ ...request, lane }, signal)))
    );
  }

  /** Throws if the lane's agent could not start. Nothing runs until the driver's first turn. */
  async driverFor(spec: LaneSpec, lane = spec.key): Promise<Driver> {
    const { home, settings, repo } = this.workspace;
    if (spec.command) return commandDriver(spec.command);
    if (spec.agent !== BUILT_IN) {
      const agent = findAgent(spec.agent, settings, spec.flags);
      checkInstalled(agent, agent.headless);
      return otherAgentDriver(agent, { approve: this.#approverFor(lane) });
    }
    const [model, store] = [await this.#modelOf(spec), await this.#openStore()];
    const projects = [repo.here?.path ?? repo.root, repo.root];
    await (await import('../extension/skills.js')).checkSkills({ home, settings, projects }, spec.flags.skills);
    const { builtInDriver } = await import('./built-in.js');
    return builtInDriver({ home, model, settings, store, secrets: this.#secrets }, spec, this.#approverFor(lane));
  }

  async close(): Promise<void> {
    (await this.#store?.catch(() => undefined))?.close();
  }
}
