/** What the user has added to one session's agent: context, skills, memory and MCP servers. */

import path from 'node:path';
import { asNote } from '../agent/history.js';
import type { SessionParts } from '../agent/options.js';
import type { Additions } from '../agent/prompt.js';
import { capped, readStart } from '../agent/rules.js';
import { shellEnvironment } from '../agent/shell-environment.js';
import type { Tool } from '../agent/tools/tool.js';
import type { Toolset } from '../agent/toolsets.js';
import { messageOf } from '../base/errors.js';
import { findServers, Pool } from '../extension/mcp/pool.js';
import type { McpServer } from '../extension/mcp/server.js';
import { BETWEEN_NOTES, changeNotes, type Notebook, notebooksOf, readNotes } from '../extension/notes.js';
import { enabledPlugins } from '../extension/plugins/installed.js';
import { projectsOf, type Scope } from '../extension/scope.js';
import { calledBy, fileOf, findSkills, instructionsOf, noteUse, type Skill, skillNamed } from '../extension/skills.js';
import { childEnvironment } from '../process/environment.js';
import { type Redact, redactor } from '../process/secrets.js';
import type { Session } from '../session/store.js';
import { factsFor, toolsetsOf } from './agent-settings.js';
import type { Place, SessionContext } from './context.js';
import { type FixedSettings, fixedSettingsOf } from './fixed-settings.js';
import { messengerOf } from './messenger.js';

/** The characters of names and descriptions that the prompt holds. Further skills can still be asked for by name. */
const CATALOGUE_CHARS = 40_000;

export class SessionExtensions {
  readonly #context: SessionContext;
  readonly #place: Place;
  readonly #scope: Scope;
  readonly #fixed: Partial<FixedSettings>;
  readonly #toolsets: readonly Toolset[];
  readonly #said = new Set<string>();
  #servers: Promise<McpServer[]> | undefined;
  #pool: Pool | undefined;
  #skills: Skill[] = [];

  constructor(context: SessionContext, session: Session, place: Place) {
    const warn = (message: string): void => {
      if (this.#said.size < this.#said.add(message).size) context.warn(message);
    };
    [this.#context, this.#place, this.#fixed] = [context, place, fixedSettingsOf(session) ?? {}];
    this.#toolsets = toolsetsOf(session, context.settings);
    this.#scope = {
      home: context.home,
      settings: context.settings,
      projects: projectsOf({ ...session, dir: place.dir }),
      warn,
    };
  }

  #has(toolset: Toolset): boolean {
    return this.#toolsets.includes(toolset);
  }

  #findServers(): Promise<McpServer[]> {
    this.#servers ??= findServers(this.#scope, this.#context.environment ?? childEnvironment());
    return this.#servers;
  }

  /** Starts the MCP servers that are not running, and gives their tools. */
  async startServers(known: readonly string[], signal: AbortSignal): Promise<Tool[]> {
    const { disabledToolsets } = this.#context.settings.agent;
    const servers = (this.#has('mcp') ? await this.#findServers() : []).filter(
      ({ name }) => !disabledToolsets.includes(`mcp-${name.toLowerCase()}`),
    );
    if (servers.length === 0) return [];
    const [{ model, settings, environment = childEnvironment() }, { dir, env = {}, confinement }] = [
      this.#context,
      this.#place,
    ];
    this.#pool ??= new Pool(servers, (message) => this.#scope.warn(redactor(known)(message).slice(0, 600)));
    const ground = {
      cwd: dir,
      env: shellEnvironment(
        model.apiKey,
        settings.terminal.envPassthrough,
        env,
        this.#place.inherit?.(environment) ?? environment,
      ),
      within: () => confinement?.(),
    };
    // Since the session began, a plugin may have been disabled, or replaced by one that nobody has enabled.
    const enabled = servers.some(({ plugin }) => plugin) ? await enabledPlugins(this.#scope.home, () => {}) : [];
    const mayStart = (server: McpServer): boolean =>
      !server.plugin ||
      enabled.some((one) => one.servers.some((now) => JSON.stringify(now) === JSON.stringify(server)));
    await this.#pool.start(ground, signal, mayStart);
    return this.#pool.tools;
  }

  /** A prompt may call up one that has been added since. */
  async findSkills(): Promise<Skill[]> {
    this.#skills = await findSkills(this.#scope);
    return this.#skills;
  }

  async stopServers(): Promise<void> {
    await this.#pool?.stop();
  }

  async #personality(name: string | undefined): Promise<string | undefined> {
    if (!name) return undefined;
    const { isNoPersonality, personalitiesOf } = await import('../extension/personalities.js');
    const text = personalitiesOf(this.#scope.settings, this.#scope.warn).get(name.toLowerCase());
    if (!text && !isNoPersonality(name))
      this.#scope.warn(`There is no personality "${name}". Add it under personalities in the config.`);
    return text;
  }

  #attempt<T>(what: string, read: () => T): T[] {
    try {
      return [read()];
    } catch (error) {
      this.#scope.warn(`${what}: ${messageOf(error)}`);
      return [];
    }
  }

  #additions(skills: readonly Skill[], notebooks: readonly Notebook[]): Additions {
    const [{ home, settings, warn }, { ignore_rules, skip_context_files, skills: asked = [] }] = [
      this.#scope,
      this.#fixed,
    ];
    const most = settings.contextFileChars;
    const wanted = [...(ignore_rules ? [] : settings.skills.autoLoad), ...asked];
    const preloaded = new Set(
      wanted.flatMap((name) => this.#attempt('A skill is not loaded', () => skillNamed(skills, name))),
    );
    let room = CATALOGUE_CHARS;
    const offered = this.#has('skills') ? skills.filter((skill) => !skill.isManual && !preloaded.has(skill)) : [];
    const listed = offered.filter(({ name, description }) => {
      room -= name.length + description.length;
      return room >= 0;
    });
    if (room < 0)
      warn(`Only ${listed.length} of ${offered.length} skills fit in the prompt. Name some under skills.disabled.`);
    const remembered = notebooks.flatMap((book) =>
      this.#attempt('Some notes are not loaded', () => ({
        title: book.title,
        text: capped(book.file, readNotes(book).join(BETWEEN_NOTES), book.limit),
      })),
    );
    return {
      soul:
        ignore_rules || skip_context_files
          ? undefined
          : capped('SOUL.md', readStart(path.join(home.dir, 'SOUL.md'), most), most),
      skills: listed,
      preloaded: [...preloaded].map((skill) => instructionsOf(noteUse(home, skill))),
      remembered: remembered.filter(({ text }) => text),
    };
  }

  /** `keep` gives the prompt that was stored for the same `basis`, or stores the one that it builds. */
  async parts(
    session: Session,
    hide: Redact,
    keep: (basis: string, build: () => string) => string,
  ): Promise<SessionParts> {
    const [{ home, settings }, { dir, cwd = dir, notes, stateDir }, { ignore_rules, skip_context_files }] = [
      this.#scope,
      this.#place,
      this.#fixed,
    ];
    const chosen = fixedSettingsOf(session)?.personality;
    const [skills, personality] = await Promise.all([
      this.findSkills(),
      this.#personality(chosen ?? settings.personality),
    ]);
    const aliases = settings.entries.quick_commands
      ? (await import('../extension/quick-commands.js')).aliasesOf(settings)
      : undefined;
    const notebooks = ignore_rules || this.#fixed.skip_memory ? [] : notebooksOf(home, settings, stateDir);
    const view = (name: string, file?: string): string => {
      const skill = skillNamed(this.#skills, name);
      if (!file && skill.isManual) throw new Error(`Only the user may call up the skill ${skill.name}.`);
      return file ? fileOf(skill, file) : instructionsOf(noteUse(home, skill));
    };
    const list = async (query: string): Promise<string[]> =>
      (await this.findSkills())
        .filter(
          ({ name, description, isManual }) =>
            !isManual && `${name} ${description}`.toLowerCase().includes(query.toLowerCase()),
        )
        .map(
          ({ name, description, source }) =>
            `${name} (${source === 'agent' ? 'your own' : `the ${source}'s`}): ${description}`,
        );
    const manage: SessionParts['manageSkill'] = async (change) => {
      const done = await (await import('../extension/own-skills.js')).changeSkill(
        home,
        change,
        await this.findSkills(),
        hide,
      );
      await this.findSkills();
      return done;
    };
    const mayLearn = !ignore_rules && !this.#fixed.skip_memory;
    return {
      warn: this.#scope.warn,
      rulesChars: ignore_rules || skip_context_files ? 0 : settings.contextFileChars,
      system: (build) =>
        keep(JSON.stringify([dir, cwd, notes, chosen]), () =>
          hide(build({ ...this.#additions(skills, notebooks), personality, facts: factsFor(session) })),
        ),
      ...((skills.length > 0 || mayLearn) && { viewSkill: view, listSkills: list }),
      manageSkill: mayLearn ? manage : undefined,
      remember: notebooks.length > 0 ? (change) => changeNotes(notebooks, change, hide) : undefined,
      sendMessage: await messengerOf(this.#context, session, hide),
      moreTools: () => this.#pool?.tools ?? [],
      noteFor: (text) => {
        const { skill, task } = calledBy(text, this.#skills, aliases);
        const instructions = skill && hide(instructionsOf(noteUse(home, skill))).replaceAll('$ARGUMENTS', () => task);
        return (
          instructions && asNote(`The user's next message calls up the skill ${skill.name}. Follow it.`, instructions)
        );
      },
    };
  }
}
