import fs from 'node:fs';
import path from 'node:path';

/** Its file, if it is on the PATH. A relative entry does not count, since that would be some repository's. */
export function findProgram(name: string): string | undefined {
  const folders = (process.env.PATH ?? '').split(':').filter((dir) => path.isAbsolute(dir));
  return folders.map((dir) => path.join(dir, name)).find((file) => fs.existsSync(file));
}
