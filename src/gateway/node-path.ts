/** Which Node a service file should name. This process's own path has its version in it, and goes with an upgrade. */
import path from 'node:path';
import { exists, realPath } from '../base/files.js';

/** fnm makes one such link for each shell. */
const SHORT_LIVED = /\d+\.\d+\.\d+|multishells/;

/** A link that leads to `actual` today, and that an upgrade keeps. Without one, `actual` itself. */
export function lastingNodePath(
  actual: string = process.execPath,
  searchPath: string = process.env.PATH ?? '',
): string {
  const homebrew = actual.replace(/\/Cellar\/([^/]+)\/[^/]+\//, '/opt/$1/');
  const links = [
    homebrew,
    ...searchPath
      .split(':')
      .filter(path.isAbsolute)
      .map((dir) => path.join(dir, 'node')),
  ];
  return links.find((link) => !SHORT_LIVED.test(link) && exists(link) && realPath(link) === realPath(actual)) ?? actual;
}
