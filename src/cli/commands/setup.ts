import { resolveHome } from '../../config/home.js';
import { print, printJson, say } from '../../print/output.js';
import type { CommonFlags } from '../flags.js';
import { type SetupFlags, setup } from '../setup.js';

export async function runSetup(flags: CommonFlags & SetupFlags): Promise<void> {
  const saved = await setup(resolveHome({ profile: flags.profile }), flags);
  if (flags.json) return printJson(saved);
  print(`Saved ${saved.model} (${saved.provider}) in ${saved.config}.`);
  if (saved.env_file) print(`Saved the key in ${saved.env_file}.`);
  say('Check it with `hermes doctor`.');
}
