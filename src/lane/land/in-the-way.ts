/** Git would refuse to overwrite an edit, but an ignored file it replaces without a word. */
import path from 'node:path';
import { lstatIfAny } from '../../base/files.js';
import type { Git } from '../../git/run.js';
import { readStatus } from '../../git/status.js';
import { foldersOf } from '../../worktree/patterns.js';

/** The checkout's own files that moving it from one commit or tree to another would write over. */
export async function filesInTheWay(git: Git, where: string, from: string, to: string): Promise<string[]> {
  const diff = ['diff-tree', '-r', '-z', '--name-status', '--no-renames', '--ignore-submodules=none', from, to, '--'];
  const [fields, { changed }] = await Promise.all([git.fields(diff), readStatus(git, { untracked: 'no' })]);
  const files = fields.filter((_, at) => at % 2 === 1);
  const touched = new Set(files);
  const added = files.filter((_, at) => /[AT]/.test(fields[2 * at] ?? ''));
  const stats = (file: string): ReturnType<typeof lstatIfAny> => lstatIfAny(path.join(where, file));
  const present = [
    ...added.filter(stats),
    ...[...foldersOf(added)].filter((folder) => stats(folder)?.isDirectory() === false),
  ];
  const others =
    present.length > 0
      ? await git.fields(['ls-files', '-z', '--others', '--', ...present.map((file) => `:(literal,icase)${file}`)])
      : [];
  return [...changed.filter((file) => touched.has(file)), ...others];
}
