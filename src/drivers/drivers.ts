/** The agents of one run or landing: what they share, and how each is asked. */

import pLimit from 'p-limit';
import type { TurnResult } from '../agent/agent.js';
import type { AgentEvent } from '../agent/events.js';
import { BUILT_IN, checkInstalled, findAgent } from '../agent/external/presets.js';
import { type ModelConfig, resolveModel } from '../agent/model-config.js';
import type { Approve } from '../agent/tools/tool.js';
import { loadEnvFile, loadProjectEnvFiles } from '../config/env-file.js';
import { extensionSecrets } from '../extension/secrets.js';
import { mainFolder } from '../git/repository.js';
import type { LaneSpec } from '../lane/record.js';
import type { LaneRecorder } from '../lane/recorder.js';
import type { OpenTree } from '../lifecycle/open-tree.js';
import { type Redact, redactor, secretsOf } from '../process/secrets.js';
import type { SessionStore } from '../session/store.js';
import type { Workspace } from '../worktree/workspace.js';

export interface DriverOptions {
  apiKey?: string;
  /** Asked about one dangerous command at a time. Without it, such commands are refused. */
  approve?: (request: { lane: string; command: string; reason: string }, signal: AbortSignal) => Promise<boolean>;
}

export interface Driver {
  /** Whether it knows what it was asked before. */
  remembers: boolean;
  ask(prompt: string, signal: AbortSignal): Promise<TurnResult>;
  close?(): Promise<void>;
}

export class Drivers {
  readonly workspace: Workspace;
  readonly redact: Redact;
  readonly #options: DriverOptions;
  readonly #variables: Record<string, string>;
  readonly #secrets: string[];
  /** Further secrets, which the model must not see either. */
  readonly #hidden: readonly string[];
  readonly #questions = pLimit(1);
  readonly #warned = new Set<string>();
  #store: Promise<SessionStore> | undefined;

  private constructor(
    workspace: Workspace,
    options: DriverOptions,
    variables: Record<string, string>,
    ofProject: string[],
    hidden: readonly string[],
  ) {
    this.#hidden = hidden;
    this.workspace = workspace;
    this.#options = options;
    this.#variables = variables;
    this.#secrets = [options.apiKey ?? '', ...secretsOf(variables), ...secretsOf(process.env), ...ofProject];
    this.redact = redactor(this.#secrets);
  }

  static async load(workspace: Workspace, options: DriverOptions, more: readonly string[] = []): Promise<Drivers> {
    const [ofExtensions, variables, files] = await Promise.all([
      extensionSecrets(workspace, process.env),
      loadEnvFile(workspace.home),
      loadProjectEnvFiles(mainFolder(workspace.repo)),
    ]);
    return new Drivers(workspace, options, variables, [...files.flatMap(secretsOf), ...ofExtensions, ...more], more);
  }

  /** With the secrets of a tree's own `.env`. */
  async redactorFor(dir: string): Promise<Redact> {
    return redactor([...this.#secrets, ...(await loadProjectEnvFiles(dir)).flatMap(secretsOf)]);
  }

  /** What is told there goes to the lane's log. A warning also reaches the user, once. */
  workspaceOf(recorder: LaneRecorder): Workspace {
    const output = recorder.output();
    const tell: Workspace['tell'] = (level, message) => {
      if (level === 'output') return output.add(message);
      if (level === 'progress') return;
      output.end();
      recorder.log(message);
      if (level !== 'warning') return;
      if (!this.#warned.has(message)) this.workspace.tell(level, this.redact(message));
      this.#warned.add(message);
    };
    return { ...this.workspace, tell, approveHook: undefined };
  }

  #modelOf({ flags }: LaneSpec): ModelConfig {
    return resolveModel({ ...flags, apiKey: this.#options.apiKey }, this.workspace.settings, this.#variables);
  }

  #openStore(): Promise<SessionStore> {
    this.#store ??= import('../session/store.js').then(({ openSessionStore }) => openSessionStore(this.workspace.home));
    return this.#store;
  }

  /** Throws if the lane's agent could not start. */
  async checkReady(spec: LaneSpec): Promise<void> {
    if (spec.command) return;
    if (spec.agent === BUILT_IN) {
      this.#modelOf(spec);
      await this.#openStore();
      const { home, settings, repo } = this.workspace;
      await (await import('../extension/skills.js')).checkSkills(
        { home, settings, projects: [repo.here?.path ?? repo.root, repo.root] },
        spec.flags.skills,
      );
    } else {
      const agent = findAgent(spec.agent, this.workspace.settings, spec.flags);
      checkInstalled(agent, agent.headless);
    }
  }

  async driverFor(
    spec: LaneSpec,
    lane: OpenTree,
    recorder: LaneRecorder,
    onEvent: (event: AgentEvent) => void,
  ): Promise<Driver> {
    const workspace = this.workspaceOf(recorder);
    if (spec.agent !== BUILT_IN) {
      const { runExternal } = await import('../agent/external/run.js');
      const agent = findAgent(spec.agent, workspace.settings, spec.flags);
      const run = { cwd: lane.tree.path, env: { ...lane.inherit(), ...lane.env }, redact: recorder.redact, onEvent };
      const output = recorder.output();
      return {
        remembers: false,
        ask: (prompt, signal) =>
          runExternal(agent, prompt, { ...run, signal, onOutput: (line) => output.add(`${line}\n`) }),
      };
    }
    const { approve } = this.#options;
    const inTurn: Approve | undefined =
      approve &&
      ((request, signal) =>
        this.#questions(() => !signal.aborted && approve({ ...request, lane: recorder.record.name }, signal)));
    const warn = (message: string): void => workspace.tell('warning', message);
    const context = {
      home: workspace.home,
      model: this.#modelOf(spec),
      settings: workspace.settings,
      store: await this.#openStore(),
      secrets: [...secretsOf(this.#variables), ...this.#hidden],
      warn,
    };
    const listeners = {
      onEvent,
      approve: inTurn && ((...question: Parameters<Approve>) => recorder.whileAsking(inTurn, ...question)),
    };
    return (await import('./built-in.js')).builtInDriver({ context, workspace, spec, lane, recorder, listeners });
  }

  async close(): Promise<void> {
    (await this.#store?.catch(() => undefined))?.close();
  }
}
