/** Looking at what the agent would have in a folder. */

import { shellEnvironment } from '../agent/shell-environment.js';
import { realPath } from '../base/files.js';
import { resolveHome } from '../config/home.js';
import { loadSettings } from '../config/settings.js';
import { childEnvironment } from '../process/environment.js';
import { openWorkspace, type WorkspaceOptions, workspaceIfAny } from '../worktree/workspace.js';
import { findServers, Pool } from './mcp/pool.js';
import type { Scope } from './scope.js';
import { loadRedactor } from './secrets.js';
import { findSkills } from './skills.js';

export interface SkillInfo {
  name: string;
  description: string;
  source: 'repository' | 'user' | 'plugin' | 'agent';
  plugin: string | null;
  /** Its SKILL.md. */
  path: string;
}

export async function scopeOf(options: WorkspaceOptions): Promise<Scope> {
  const warn = (message: string): void => options.onNotice?.({ level: 'warning', message });
  const home = resolveHome(options);
  const settings = await loadSettings(home, warn);
  const { repo } = (await (options.repo === undefined ? workspaceIfAny : openWorkspace)(options, settings)) ?? {};
  return { home, settings, warn, projects: repo ? [repo.here?.path ?? repo.root, repo.root] : [realPath('.')] };
}

export async function skillsIn(scope: Scope): Promise<SkillInfo[]> {
  const skills = await findSkills(scope, (hidden, by) =>
    scope.warn(`The skill ${hidden.file} is hidden by ${by.file}, which has the same name.`),
  );
  return skills.map(({ name, description, source, plugin = null, file }) => ({
    name,
    description,
    source,
    plugin,
    path: file,
  }));
}

export async function listSkills(options: WorkspaceOptions): Promise<SkillInfo[]> {
  return skillsIn(await scopeOf(options));
}

export interface McpServerInfo {
  name: string;
  transport: string;
  plugin: string | null;
  tools: string[];
  error: string | null;
}

/** Starts each server, asks for its tools, and stops it. */
export async function tryMcpServers(options: WorkspaceOptions & { signal: AbortSignal }): Promise<McpServerInfo[]> {
  const scope = await scopeOf(options);
  const ground = {
    cwd: scope.projects[0] ?? '/',
    env: shellEnvironment('', scope.settings.terminal.envPassthrough, {}, childEnvironment()),
    within: () => undefined,
  };
  const redact = await loadRedactor(scope);
  const tries = (await findServers(scope, childEnvironment())).map(async (server): Promise<McpServerInfo> => {
    const { name, transport, plugin = null } = server;
    let error: string | null = null;
    const pool = new Pool([server], (message) => {
      error = redact(message).slice(0, 600);
    });
    await pool.start(ground, options.signal);
    const tools = pool.tools.map((tool) => tool.name);
    await pool.stop();
    return { name, transport, plugin, tools, error };
  });
  return Promise.all(tries);
}
