/** Git would refuse to overwrite an edit, but an ignored file, a submodule or a staged file in the way it replaces without a word. */
import path from 'node:path';
import { lstatIfAny, namesIn } from '../../base/files.js';
import type { Git } from '../../git/run.js';
import { GITLINK, readStatus } from '../../git/status.js';
import { foldersOf, isUnder } from '../../worktree/patterns.js';

/** The checkout's own files that moving it from one commit or tree to another would write over. */
export async function filesInTheWay(git: Git, where: string, from: string, to: string): Promise<string[]> {
  const diff = ['diff-tree', '-r', '-z', '--raw', '--no-renames', '--ignore-submodules=none', from, to, '--'];
  const [fields, { changed }] = await Promise.all([git.fields(diff), readStatus(git, { untracked: 'no' })]);
  // `:OLD_MODE NEW_MODE OLD NEW LETTER`, and then the path.
  const files = fields.filter((_, at) => at % 2 === 1);
  const touched = new Set(files);
  const added = new Set(files.filter((_, at) => /[AT]$/.test(fields[2 * at] ?? '')));
  const folders = foldersOf(added);
  const isDisplaced = (file: string): boolean => isUnder(added, file) || folders.has(file);
  const stats = (file: string): ReturnType<typeof lstatIfAny> => lstatIfAny(path.join(where, file));
  const present = [...[...added].filter(stats), ...[...folders].filter((one) => stats(one)?.isDirectory() === false)];
  const others =
    present.length > 0
      ? await git.fields(['ls-files', '-z', '--others', '--', ...present.map((file) => `:(literal,icase)${file}`)])
      : [];
  // No listing of git's looks inside these.
  const submodules = files
    .filter((file, at) => fields[2 * at]?.startsWith(`:${GITLINK}`) && isDisplaced(file))
    .filter((file) => stats(file)?.isDirectory() && namesIn(path.join(where, file)).length > 0);
  const edits = changed.filter((file) => touched.has(file) || isDisplaced(file));
  return [...new Set([...edits, ...submodules, ...others])];
}
