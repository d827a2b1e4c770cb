import { listSkills, tryMcpServers } from '../../extension/listing.js';
import { complain, print, printJson, printLines } from '../../print/output.js';
import { renderSkills } from '../../print/reports.js';
import { renderTable } from '../../print/table.js';
import { type CommonFlags, workspaceOptions } from '../flags.js';
import { Interrupted, watchInterrupts } from '../interrupt.js';

export async function skills(flags: CommonFlags): Promise<void> {
  const found = await listSkills(workspaceOptions(flags));
  if (flags.json) printJson({ skills: found });
  else printLines(await renderSkills(found));
}

export async function servers(flags: CommonFlags): Promise<void> {
  const { signal } = watchInterrupts();
  const found = await tryMcpServers({ ...workspaceOptions(flags), signal });
  if (signal.aborted) throw new Interrupted();
  for (const { error } of found) if (error) complain('error', error);
  if (found.some(({ error }) => error)) process.exitCode = 1;
  if (flags.json) return printJson({ servers: found });
  if (found.length === 0) return print('No MCP servers. Add some under mcp_servers in the config.');
  const rows = found.map(({ name, transport, tools, error }) => [
    name,
    transport,
    error ? 'failed' : tools.map((tool) => tool.replace(/^mcp__.*?__/, '')).join(', '),
  ]);
  printLines(await renderTable([{ title: 'SERVER' }, { title: 'OVER' }, { title: 'TOOLS' }], rows));
}
