/** The system's errors name a call that failed. These say what a person has to mend. */
import fs from 'node:fs';
import path from 'node:path';
import { exists } from '../base/files.js';
import { MB, size } from '../base/text.js';
import { resolveHome } from '../config/home.js';

const FULL = /\bE(NOSPC|DQUOT)\b|no space left on device|disk quota exceeded|disk is full/i;
/** Git gives no cause, and by now the half-made tree is gone. */
const GIT_CANNOT_WRITE = /git read-tree failed: .*unable to write file/;
const UNWRITABLE = /\bE(ROFS|ACCES|NOENT|PERM)\b|read-?only|unable to open database/i;

const nearestFolder = (dir: string): string => (exists(dir) ? dir : nearestFolder(path.dirname(dir)));

function isFull(dir: string): boolean {
  const { bavail, bsize, ffree, files } = fs.statfsSync(nearestFolder(dir));
  return bavail * bsize < MB || (files > 0 && ffree === 0);
}

function isWritable(dir: string): boolean {
  try {
    fs.accessSync(nearestFolder(dir), fs.constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

const freeSpace = (again?: string): string =>
  `Free some space, and run ${again ? `\`${again}\`` : 'the command again'}. \`hermes worktree prune\` can free more, but needs a little room itself.`;

export function remedyFor(message: string, again?: string): string | undefined {
  if (GIT_CANNOT_WRITE.test(message) && !FULL.test(message)) {
    const { bavail, bsize } = fs.statfsSync('.');
    return `This usually means a full disk, and this one has ${size(bavail * bsize)} free. ${freeSpace(again)}`;
  }
  if (!FULL.test(message) && !UNWRITABLE.test(message)) return undefined;
  const { root } = resolveHome({ profile: 'default' });
  if (FULL.test(message)) {
    const [full] = [root, process.cwd()].filter(isFull);
    return `The disk ${full ? `that holds ${full} ` : ''}is full. ${freeSpace(again)}`;
  }
  return message.includes(root) && !isWritable(root)
    ? `The home folder ${root} is read-only. Make it writable, or set HERMES_HOME to a folder that is.`
    : undefined;
}
