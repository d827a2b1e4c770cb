/** The sandbox on Linux. */
import fs from 'node:fs';
import path from 'node:path';
import { exists, isInside, lstatIfAny } from '../base/files.js';
import { privateFolder } from '../config/home.js';
import type { SandboxRules } from './rules.js';
import { mountOf, parentsFirst, viewMounts } from './view-files.js';

/** Root would otherwise keep the right to undo the mounts. */
export const BWRAP = ['bwrap', '--cap-drop', 'CAP_SYS_ADMIN', '--dev-bind', '/', '/'];

export function inBubblewrap({ place, closed, hidden, hasNetwork, opened }: SandboxRules): string[] {
  // Each mount costs time, and one inside a closed folder adds nothing.
  const outermost = closed.filter(
    (one) => isInside(place.path, one) || !closed.some((other) => other !== one && isInside(other, one)),
  );
  const mounts = parentsFirst([
    ...outermost.map((one) => mountOf(one, false)),
    ...(place.adminDir === undefined ? [] : viewMounts(place.workspace.repo, place)),
    ...opened.map((one) => mountOf(one, true)),
  ]);
  const cover = (one: string): string[] => {
    if (lstatIfAny(one)?.isDirectory()) return ['--tmpfs', one];
    const empty = path.join(privateFolder(place.workspace.home.root, 'run'), 'empty');
    if (!exists(empty)) fs.writeFileSync(empty, '');
    return ['--ro-bind', empty, one];
  };
  return [
    ...BWRAP,
    ...(hasNetwork ? [] : ['--unshare-net']),
    ...mounts.flatMap(({ from, to, isWritable }) => [isWritable ? '--bind' : '--ro-bind-try', from, to]),
    ...hidden.flatMap(cover),
    '--',
  ];
}
