import * as api from '../../extension/plugins/manage.js';
import { describePlugin, titleOfPlugin as titleOf } from '../../print/extensions.js';
import { complain, print, printJson, printLines, say } from '../../print/output.js';
import { renderTable } from '../../print/table.js';
import { canAsk, confirm } from '../ask.js';
import type { CommonFlags } from '../flags.js';
import { watchInterrupts } from '../interrupt.js';

function showContents(plugin: api.PluginInfo): void {
  for (const problem of plugin.problems) complain('warning', `${plugin.name}: ${problem}.`);
  for (const line of describePlugin(plugin)) say(line);
}

function report(flags: CommonFlags, result: object, text: string): void {
  if (flags.json) printJson(result);
  else print(text);
}

export async function install(source: string, flags: CommonFlags & { ref?: string; enable?: boolean }): Promise<void> {
  const { signal } = watchInterrupts();
  const plugin = await api.installPlugin(source, { ...flags, signal });
  if (flags.enable) return enable(plugin.name, flags, signal);
  showContents(plugin);
  report(flags, plugin, `Installed ${titleOf(plugin)}. It is disabled until \`hermes plugins enable ${plugin.name}\`.`);
}

export async function list(flags: CommonFlags): Promise<void> {
  const plugins = await api.listPlugins(flags);
  if (flags.json) return printJson({ plugins });
  for (const { name, problems } of plugins) for (const problem of problems) complain('warning', `${name}: ${problem}.`);
  if (plugins.length === 0) return print('No plugins. Add one with `hermes plugins install`.');
  const rows = plugins.map((plugin) => [
    titleOf(plugin),
    plugin.enabled ? 'enabled' : plugin.skills_only ? 'skills only' : 'disabled',
    `${plugin.skills.length}`,
    `${plugin.servers.length}`,
    plugin.source ?? plugin.path,
  ]);
  printLines(
    await renderTable(
      ['PLUGIN', 'STATE', 'SKILLS', 'SERVERS', 'FROM'].map((title) => ({ title })),
      rows,
    ),
  );
}

export async function enable(
  name: string,
  flags: CommonFlags & { yes?: boolean },
  signal?: AbortSignal,
): Promise<void> {
  const plugin = await api.enablePlugin(name, {
    ...flags,
    async agree(shown) {
      showContents(shown);
      return flags.yes || !canAsk() || confirm('Enable it?', signal);
    },
  });
  if (!plugin.enabled) process.exitCode = 1;
  report(
    flags,
    plugin,
    plugin.enabled ? `Enabled ${plugin.name}, for sessions that start from now on.` : `${plugin.name} stays disabled.`,
  );
}

export async function disable(name: string, flags: CommonFlags): Promise<void> {
  const plugin = await api.disablePlugin(name, flags);
  report(flags, plugin, `Disabled ${plugin.name}. A server of its that is running goes on until its session ends.`);
}

export async function update(name: string, flags: CommonFlags): Promise<void> {
  const plugin = await api.updatePlugin(name, { ...flags, signal: watchInterrupts().signal });
  showContents(plugin);
  report(
    flags,
    plugin,
    `Updated ${titleOf(plugin)}.${plugin.enabled ? '' : ` It is disabled until \`hermes plugins enable ${plugin.name}\`.`}`,
  );
}

export async function remove(name: string, flags: CommonFlags): Promise<void> {
  const removed = await api.removePlugin(name, flags);
  const left = [removed.moved_to, removed.data].filter(Boolean).join(' and ');
  report(flags, removed, `Removed ${removed.name}.${left && ` Its files are in ${left}, until you delete them.`}`);
}
