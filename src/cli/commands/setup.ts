import { resolveHome } from '../../config/home.js';
import { leftOut } from '../../config/left-out.js';
import { print, printJson, say } from '../../print/output.js';
import type { CommonFlags } from '../flags.js';
import { type SetupFlags, setup } from '../setup.js';

export async function runSetup(flags: CommonFlags & SetupFlags & { portal?: boolean }): Promise<void> {
  if (flags.portal) throw leftOut('portal');
  const saved = await setup(resolveHome({ profile: flags.profile }), flags);
  if (flags.json) return printJson(saved);
  print(`Saved ${saved.model} (${saved.provider}) in ${saved.config}.`);
  if (saved.env_file) print(`Saved the key in ${saved.env_file}.`);
  say('Check it with `hermes doctor`.');
}
