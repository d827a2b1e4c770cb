import fs from 'node:fs';
import path from 'node:path';
import { HermesError } from '../base/errors.js';
import { readSettingsFile, writeAtomically } from '../base/files.js';
import { type Home, privateFolder } from '../config/home.js';
import { withMutex } from '../process/mutex.js';

const registryFile = (home: Home): string => path.join(home.dir, 'worktree_repos.json');

interface Registry {
  version: number;
  repos: unknown[];
}

/** `undefined` if the file is damaged. */
function readRegistry(home: Home): Registry | undefined {
  const text = readSettingsFile(registryFile(home));
  if (!text?.trim()) return { version: 1, repos: [] };
  try {
    const registry: Registry = JSON.parse(text);
    return Array.isArray(registry.repos) ? registry : undefined;
  } catch {
    return undefined;
  }
}

export function knownRepositories(home: Home): string[] {
  const registry = readRegistry(home);
  if (!registry)
    throw new HermesError('config', `${registryFile(home)} is damaged.`, { hint: 'Correct or delete it.' });
  return registry.repos.filter((root) => typeof root === 'string');
}

/** Adds a repository to those that scheduled sweeps visit. */
export async function registerRepository(home: Home, root: string, warn: (message: string) => void): Promise<void> {
  if (readRegistry(home)?.repos.includes(root)) return;
  await withMutex(path.join(privateFolder(home.dir, 'run'), 'locks', 'repos'), async () => {
    const file = registryFile(home);
    const registry = readRegistry(home);
    if (!registry) {
      const aside = `${file}.damaged-${Date.now()}`;
      fs.renameSync(file, aside);
      warn(`${file} could not be read, so it was moved to ${aside} and started afresh.`);
    }
    const repos = [...new Set([...(registry?.repos ?? []), root])];
    writeAtomically(file, `${JSON.stringify({ version: 1, ...registry, repos }, null, 2)}\n`);
  });
}
