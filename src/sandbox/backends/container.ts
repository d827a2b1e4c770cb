/** What Docker, Podman and Apptainer have in common: the tree and its private git view are mounted at their own paths. */
import path from 'node:path';
import { exists, isInside, readIfAny } from '../../base/files.js';
import type { Repository } from '../../git/repository.js';
import { gitViewOf } from '../git-view.js';
import { noteTo, type ShellPlace } from '../place.js';
import { identityConfig, type Mount, mountOf, parentsFirst, viewMounts } from '../view-files.js';
import type { Attached } from './backend.js';
import { farFiles } from './far-files.js';
import { type Far, Jobs } from './job.js';
import type { Link } from './link.js';

/** Other stores from which the repository borrows objects. */
function alternatesOf({ commonDir }: Repository): string[] {
  const objects = path.join(commonDir, 'objects');
  const lines = readIfAny(path.join(objects, 'info', 'alternates'))?.split('\n') ?? [];
  return lines.flatMap((line) => (line && !line.startsWith('#') ? path.resolve(objects, line) : [])).filter(exists);
}

async function mountsOf(place: ShellPlace): Promise<Mount[]> {
  if (place.adminDir === undefined) return [mountOf(place.path, true)];
  const { repo } = place.workspace;
  await gitViewOf(place.workspace, place.adminDir).prepare({ config: identityConfig(repo) });
  const borrowed = alternatesOf(repo).map((folder) => mountOf(folder, false));
  return parentsFirst([...borrowed, ...viewMounts(repo, place, ['info', 'modules'])]);
}

/** All three engines read the value as one line of CSV. */
export async function mountOptions(place: ShellPlace): Promise<string[]> {
  const field = (text: string): string => (/[",\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
  return (await mountsOf(place)).flatMap(({ from, to, isWritable }) => [
    '--mount',
    ['type=bind', `source=${from}`, `destination=${to}`, ...(isWritable ? [] : ['readonly'])].map(field).join(','),
  ]);
}

export function attachContainer(place: ShellPlace, name: string, link: Link): Attached {
  const { envPassthrough: passthrough } = place.workspace.settings.terminal;
  const far: Far = { link, name, jobs: '/tmp/.hermes-jobs', passthrough, theirName: (file) => file };
  const jobs = new Jobs(far);
  const files = {
    ...farFiles(far, place.path),
    ourName: (file: string) => file,
    isShared: async (file: string) => isInside(place.path, file),
  };
  return {
    isCopy: false,
    stopLeftovers: jobs.stopLeftovers,
    async settle() {},
    async clearOutputs() {},
    shell: (purpose) => ({
      hasOwnStash: place.adminDir !== undefined,
      files,
      async run(command, options) {
        if (place.adminDir === undefined) return jobs.run(command, options);
        const view = gitViewOf(place.workspace, place.adminDir);
        await view.prepare({ config: identityConfig(place.workspace.repo), resetsConfig: purpose === 'check' });
        return view.during(() => jobs.run(command, options), noteTo(place, options.onOutput));
      },
    }),
  };
}
