/**
 * Loads the better-sqlite3 that suits this Node. Version 13 comes built for every Node that has Node-API 10, which
 * 22.14 was the first to have. Version 12 has to be built for each Node, and aborts if that is 24.19 or later.
 */
import Module from 'node:module';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import type Database from 'better-sqlite3';
import { HermesError, hasCode, messageOf } from '../base/errors.js';
import { exists, readJsonIfSound } from '../base/files.js';
import { shellWord } from '../base/text.js';

const PACKAGE = Number(process.versions.napi) >= 10 ? 'better-sqlite3-13' : 'better-sqlite3';

export function openSqlite(file: string, options?: Database.Options): Database.Database {
  const require = Module.createRequire(import.meta.url);
  try {
    return new (require(PACKAGE) as typeof Database)(file, options);
  } catch (cause) {
    const isUnbuilt =
      hasCode(cause, 'ERR_DLOPEN_FAILED') ||
      /bindings file|better_sqlite3\.node|did not self-register/.test(messageOf(cause));
    if (!isUnbuilt && !hasCode(cause, 'MODULE_NOT_FOUND')) throw cause;
    const [problem, command] = isUnbuilt
      ? ['built', buildCommand(path.dirname(require.resolve(`${PACKAGE}/package.json`)))]
      : ['installed', installCommand()];
    throw new HermesError(
      'failed',
      `The native part of better-sqlite3 is not ${problem} for Node ${process.version}.`,
      {
        hint: `Mend that with: ${command}`,
        cause,
      },
    );
  }
}

/** `npm rebuild` would skip the script, unless the user's settings allow it. */
function buildCommand(folder: string): string {
  return `npm run ${PACKAGE === 'better-sqlite3' ? 'install' : 'build-release'} --prefix ${shellWord(folder)}`;
}

/** npm leaves out the version that the Node of the day cannot run, and one that fails to build. */
function installCommand(): string {
  let root = fileURLToPath(import.meta.url);
  while (root !== '/' && !readJsonIfSound<{ name?: string }>(path.join(root, 'package.json'))?.name)
    root = path.dirname(root);
  const isClone = exists(path.join(root, 'src'));
  const install = `npm install --no-save --ignore-scripts --include=optional ${isClone ? '' : '--omit=dev '}--prefix ${shellWord(root)}`;
  return PACKAGE === 'better-sqlite3'
    ? `${install} && ${buildCommand(path.join(root, 'node_modules', PACKAGE))}`
    : install;
}
