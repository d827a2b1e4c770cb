/** Where the records of containers and remote folders are. They outlast the tree, so that a sweep finds them whatever became of it. */
import path from 'node:path';
import { hashOnce } from '../../base/hash.js';
import type { Home } from '../../config/home.js';
import type { ShellPlace } from '../place.js';

export const backendsFolder = (home: Home): string => path.join(home.root, 'run', 'backends');

export const shortHash = (text: string): string => hashOnce('sha1', Buffer.from(text)).slice(0, 12);

export const folderOf = (place: ShellPlace): string =>
  path.join(backendsFolder(place.workspace.home), shortHash(place.adminDir ?? place.path));
