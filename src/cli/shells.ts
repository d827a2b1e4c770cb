/** The shells that we write scripts for, and what those scripts and this program must agree on. */
import path from 'node:path';
import { HermesError } from '../base/errors.js';

export const SHELLS = ['bash', 'zsh', 'fish'] as const;
export type Shell = (typeof SHELLS)[number];

/** The shell function sets it for `hermes cd`, and goes to what that prints if it is an absolute path. */
export const CD_VARIABLE = 'HERMES_SHELL_CD';

export function checkShell(given: string): Shell {
  const shell = SHELLS.find((one) => one === given);
  if (shell) return shell;
  throw new HermesError('usage', `The shell must be bash, zsh or fish, not "${given}".`);
}

/** Someone who types `hermes-wt` may have another program called `hermes`. */
export const typedName = (): string => (path.basename(process.argv[1] ?? '') === 'hermes-wt' ? 'hermes-wt' : 'hermes');
