import path from 'node:path';
import { duration } from '../../base/text.js';
import { browseSkills, installSkills } from '../../extension/install-skills.js';
import { scopeOf } from '../../extension/listing.js';
import { curateSkills, restoreSkill } from '../../extension/own-skills.js';
import { renderOffers } from '../../print/extensions.js';
import { print, printJson, printLines, say, writeError } from '../../print/output.js';
import { renderTable } from '../../print/table.js';
import { canAsk, confirm } from '../ask.js';
import { type CommonFlags, workspaceOptions } from '../flags.js';
import { watchInterrupts } from '../interrupt.js';

export async function browse(source: string | undefined, flags: CommonFlags & { ref?: string }): Promise<void> {
  const scope = await scopeOf(workspaceOptions(flags));
  const skills = await browseSkills(source, scope.settings, {
    ...scope,
    ref: flags.ref,
    signal: watchInterrupts().signal,
  });
  if (flags.json) printJson({ skills });
  else printLines(await renderOffers(skills));
}

export async function install(
  source: string,
  names: string[],
  flags: CommonFlags & { ref?: string; yes?: boolean },
): Promise<void> {
  const [scope, { signal }] = [await scopeOf(workspaceOptions(flags)), watchInterrupts()];
  const agree = async (shown: string[]): Promise<boolean> => {
    writeError(`${shown.join('\n')}\n`);
    if (!flags.yes && !canAsk()) say('There is no terminal to ask at. Pass --yes to install it.');
    return flags.yes || (canAsk() && confirm('Install it?', signal));
  };
  const installed = await installSkills(source, names, { ...scope, ref: flags.ref, signal, agree });
  if (installed.length === 0) process.exitCode = 1;
  if (flags.json) printJson({ installed });
  else print(installed.length > 0 ? `Installed ${installed.join(', ')}.` : 'Nothing was installed.');
}

export async function curate(flags: CommonFlags & { dryRun?: boolean }): Promise<void> {
  const { home, settings } = await scopeOf(workspaceOptions(flags));
  const { archived, kept } = await curateSkills(home, settings, flags.dryRun);
  if (flags.json) return printJson({ dry_run: flags.dryRun ?? false, archived, kept });
  if (archived.length + kept.length === 0) return print('No agent has written a skill yet.');
  const rows = [...archived, ...kept].map((skill) => [
    ...[skill.name, String(skill.uses), duration(Date.now() - Date.parse(skill.active_at))],
    kept.includes(skill) ? 'kept' : flags.dryRun ? 'would be archived' : 'archived',
  ]);
  printLines(
    await renderTable(
      ['SKILL', 'USES', 'IDLE', 'VERDICT'].map((title) => ({ title })),
      rows,
    ),
  );
}

export async function restore(name: string, flags: CommonFlags): Promise<void> {
  const restored = await restoreSkill((await scopeOf(workspaceOptions(flags))).home, name);
  if (flags.json) printJson(restored);
  else
    print(
      `Restored ${restored.name}, in ${restored.path}. Its other versions are in ${path.join(restored.path, '../.archive', restored.name)}.`,
    );
}
