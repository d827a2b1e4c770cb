/** Where plugins are kept, and which of them are enabled. Hermes Agent may keep its own beside them. */
import fs from 'node:fs';
import path from 'node:path';
import { messageOf } from '../../base/errors.js';
import { isInside, namesIn, readJsonIfSound, writeAtomically } from '../../base/files.js';
import { type Home, privateFolder } from '../../config/home.js';
import type { Plugin } from './package.js';

export interface PluginRecord {
  version: 1;
  /** A git URL or a folder. One that was put in place by hand has none. */
  source?: string;
  ref?: string;
  /** Its folder in that repository. */
  subfolder?: string;
  commit?: string;
  /** The digest of what it would run, as that was when the user enabled it. */
  enabled?: string;
  /** It is not enabled, but its skills are used. */
  skills_only?: boolean;
}

export const pluginsFolder = (home: Home): string => path.join(home.dir, 'plugins');
/** Records, data, the last copy of what was replaced, and work under way. */
export const stateFolder = (home: Home, ...parts: string[]): string => path.join(home.dir, 'plugin-state', ...parts);
export const recordFile = (home: Home, name: string): string => stateFolder(home, 'records', `${name}.json`);
export const dataFolder = (home: Home, name: string): string => stateFolder(home, 'data', name);

export function readPluginRecord(home: Home, name: string): PluginRecord | undefined {
  const record = readJsonIfSound<PluginRecord>(recordFile(home, name));
  return record?.version === 1 ? record : undefined;
}

export function writePluginRecord(home: Home, name: string, record: PluginRecord): void {
  privateFolder(path.dirname(recordFile(home, name)));
  writeAtomically(recordFile(home, name), `${JSON.stringify(record, null, 2)}\n`, { durable: true });
}

export async function readInstalled(home: Home, name: string): Promise<Plugin> {
  const plugin = (await import('./package.js')).readPlugin(path.join(pluginsFolder(home), name), (own) =>
    dataFolder(home, own),
  );
  if (plugin.name !== name)
    throw new Error(`its plugin.json calls it ${plugin.name}, so its folder must have that name`);
  return plugin;
}

export async function enabledPlugins(home: Home, warn: (message: string) => void): Promise<Plugin[]> {
  const plugins: Plugin[] = [];
  for (const name of namesIn(stateFolder(home, 'records'))
    .sort()
    .map((file) => path.basename(file, '.json'))) {
    const { enabled, skills_only } = readPluginRecord(home, name) ?? {};
    if (!enabled && !skills_only) continue;
    try {
      const plugin = await readInstalled(home, name);
      if (!enabled) plugin.servers = [];
      else if (plugin.digest !== enabled)
        throw new Error(`what it runs has changed. See \`hermes plugins enable ${name}\``);
      for (const problem of plugin.problems.filter((one) => one.startsWith('skipped')))
        warn(`The plugin ${name}: ${problem}.`);
      const data = plugin.servers.length > 0 ? fs.realpathSync(privateFolder(dataFolder(home, name))) : undefined;
      for (const { cwd } of plugin.servers) if (data && isInside(data, cwd)) privateFolder(cwd);
      plugins.push(plugin);
    } catch (error) {
      warn(`Skipped the plugin ${name}: ${messageOf(error)}.`);
    }
  }
  return plugins;
}
