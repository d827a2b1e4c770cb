/** What is shown of a plugin or a skill before it is used. */
import { count, shellWord } from '../base/text.js';
import type { OfferedSkill } from '../extension/install-skills.js';
import type { PluginInfo } from '../extension/plugins/manage.js';
import { renderTable } from './table.js';

export const titleOfPlugin = ({ name, version }: PluginInfo): string => (version ? `${name} ${version}` : name);

export function describePlugin(plugin: PluginInfo): string[] {
  const { skills, servers } = plugin;
  return [
    `${titleOfPlugin(plugin)} has ${count(skills.length, 'skill')}${skills.length > 0 ? `: ${skills.join(', ')}` : ''}.`,
    servers.length > 0 ? 'In every session it would run, with your rights:' : 'It starts no program.',
    ...servers.flatMap(({ command, cwd, env }) => {
      const variables = Object.entries(env).map(([name, value]) => `${shellWord(name)}=${shellWord(value)}`);
      return [`    ${[...variables, ...command.map(shellWord)].join(' ')}`, `      in ${cwd}`];
    }),
  ];
}

export async function renderOffers(offers: readonly OfferedSkill[]): Promise<string[]> {
  if (offers.length === 0) return ['It has no skills.'];
  const rows = offers.map(({ name, source, description }) => [
    name,
    source,
    description.replace(/(?<=^.{200}).+/u, '…'),
  ]);
  return renderTable(
    ['SKILL', 'SOURCE', 'DESCRIPTION'].map((title) => ({ title })),
    rows,
  );
}
