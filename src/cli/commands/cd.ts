/** `hermes cd` finds the folder. The function from `shell-init` then goes there. */

import path from 'node:path';
import { type LanePlace, listPlaces, locateLane } from '../../api/places.js';
import { HermesError } from '../../base/errors.js';
import { firstFew } from '../../base/text.js';
import { isRich, printJson, printLines } from '../../print/output.js';
import { canAsk } from '../ask.js';
import { type CommonFlags, workspaceOptions } from '../flags.js';
import { INTERRUPTED } from '../interrupt.js';
import { CD_VARIABLE, typedName } from '../shells.js';

export async function cd(name: string | undefined, flags: CommonFlags): Promise<void> {
  if (flags.json) {
    const options = workspaceOptions(flags);
    return printJson(await (name === undefined ? listPlaces(options) : locateLane(name, options)));
  }
  if (!process.env[CD_VARIABLE]) throw needsFunction();
  const place = name === undefined ? await pickPlace(flags) : await locateLane(name, workspaceOptions(flags));
  // The slash keeps a shell from dropping a line break at the end of the folder's name.
  if (place) printLines([`${place.path}/`]);
  else process.exitCode = INTERRUPTED;
}

function needsFunction(): HermesError {
  const [name, shell] = [typedName(), path.basename(process.env.SHELL ?? '')];
  const [line, file] =
    shell === 'fish'
      ? [`${name} shell-init fish | source`, '~/.config/fish/config.fish']
      : shell === 'zsh'
        ? [`eval "$(${name} shell-init zsh)"`, '~/.zshrc']
        : [`eval "$(${name} shell-init bash)"`, '~/.bashrc'];
  return new HermesError('usage', `\`${name} cd\` needs a function in your shell, and cd as its first word.`, {
    hint: `Run \`${line}\`, and add that line to ${file}.`,
  });
}

async function pickPlace(flags: CommonFlags): Promise<Pick<LanePlace, 'path'> | undefined> {
  const { lanes, checkout } = await listPlaces(workspaceOptions(flags));
  if (lanes.length === 0 && !checkout) throw new HermesError('not-found', 'No lane has a tree here.');
  if (!canAsk() || !isRich(process.stderr)) {
    const names = lanes.map(({ name }) => name);
    throw new HermesError('usage', 'Name a lane, since there is no terminal to pick one in.', {
      hint: names.length > 0 ? `The lanes: ${firstFew(names, 8)}.` : undefined,
    });
  }
  return (await import('../../tui/rich/pick-alone.js')).pickAlone('Go to', [
    ...lanes.map((lane) => ({ label: lane.name, detail: lane.branch ?? undefined, path: lane.path })),
    ...(checkout ? [{ label: 'the main checkout', path: checkout }] : []),
  ]);
}
