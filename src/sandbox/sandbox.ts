/**
 * Keeps what runs in a tree on this machine from changing the main checkout, other trees and their refs. All else stays
 * as it is, so that package managers find their caches: this contains mistakes, and would not stop a program that means
 * to get out.
 */
import { HermesError } from '../base/errors.js';
import type { Settings } from '../config/settings.js';
import { BWRAP, inBubblewrap } from './bubblewrap.js';
import { gitViewOf } from './git-view.js';
import { type Confinement, type Purpose, type ShellPlace, UNCONFINED } from './place.js';
import { closedOf, hiddenOf } from './rules.js';
import { inSeatbelt, SANDBOX_EXEC } from './seatbelt.js';

const isMac = process.platform === 'darwin';

export const SANDBOX_NAME = isMac ? 'Seatbelt' : 'bubblewrap';

let probed: Promise<string | undefined> | undefined;

/** Why there can be no sandbox here, if there cannot. */
export function sandboxProblem(): Promise<string | undefined> {
  probed ??= import('execa').then(async ({ execa }) => {
    if (process.platform !== 'linux' && !isMac) return 'it needs Linux or macOS';
    const [program = '', ...args] = isMac ? [SANDBOX_EXEC, '-p', '(version 1)(allow default)'] : BWRAP;
    const { failed, code, stderr } = await execa(program, [...args, 'true'], {
      cwd: '/',
      reject: false,
      timeout: 20_000,
    });
    if (!failed) return undefined;
    return code === 'ENOENT' ? `${SANDBOX_NAME} is not installed` : stderr || `${SANDBOX_NAME} does not start`;
  });
  return probed;
}

export async function requireSandbox({ terminal }: Settings): Promise<void> {
  const problem = terminal.sandbox === 'off' ? 'terminal.sandbox is off' : await sandboxProblem();
  if (!problem) return;
  const [asked, remedy] =
    terminal.sandbox === 'on' ? ['sandbox is on', 'set it to auto or off'] : ['network is off', 'turn the network on'];
  throw new HermesError('config', `terminal.${asked}, but there can be no sandbox here: ${problem}.`, {
    hint: `${terminal.sandbox === 'off' ? 'Set terminal.sandbox to auto' : 'Install bubblewrap'}, or ${remedy}.`,
  });
}

/** For one command, which is about to start. */
export async function confine(
  place: ShellPlace,
  purpose: Purpose,
  opened: readonly string[] = [],
): Promise<Confinement> {
  const { home, settings } = place.workspace;
  const hasNetwork = settings.terminal.hasNetwork || purpose === 'setup' || purpose === 'server';
  const rules = { place, closed: closedOf(place), hidden: hiddenOf(home), hasNetwork, opened };
  if (isMac) return { ...UNCONFINED, within: inSeatbelt(rules) };
  if (place.adminDir === undefined) return { ...UNCONFINED, within: inBubblewrap(rules) };
  const view = gitViewOf(place.workspace, place.adminDir);
  await view.prepare({ resetsConfig: purpose === 'check' });
  return { within: inBubblewrap(rules), during: (work, onNote) => view.during(work, onNote) };
}
