/**
 * The sandbox on macOS. Seatbelt can refuse a path but not replace it, so there is no private view: the git directory
 * is closed, but for the files that a commit to the tree's own branch writes. It is written from the manuals, and has
 * not been run on a Mac.
 */
import path from 'node:path';
import { HermesError } from '../base/errors.js';
import { exists, readIfAny } from '../base/files.js';
import type { SandboxRules } from './rules.js';

export const SANDBOX_EXEC = '/usr/bin/sandbox-exec';

export function inSeatbelt({ place, closed, hidden, hasNetwork, opened }: SandboxRules): string[] {
  const paths: string[] = [];
  // As parameters, so that no path is read as part of the profile.
  const rule = (action: string, kind: 'subpath' | 'literal', files: readonly string[]): string[] =>
    files.map((file) => `(${action} (${kind} (param "P${paths.push(file) - 1}")))`);
  // Of the rules that match, the last decides.
  const rules = ['(version 1)', '(allow default)', ...rule('deny file-write*', 'subpath', closed)];
  if (place.adminDir !== undefined) {
    const { commonDir } = place.workspace.repo;
    if (exists(path.join(commonDir, 'reftable')))
      throw new HermesError(
        'config',
        'The sandbox of macOS cannot tell one branch from another in a reftable repository.',
      );
    const inGit = (...names: string[]): string[] => names.map((name) => path.join(commonDir, name));
    const branch = readIfAny(path.join(place.adminDir, 'HEAD'))?.match(/^ref: (.*)/)?.[1];
    const own = branch ? [branch, `${branch}.lock`, `logs/${branch}`, path.dirname(branch)] : [];
    const stores = inGit('objects', 'lfs', 'rr-cache', 'refs/remotes', 'logs/refs/remotes');
    rules.push(
      ...rule('deny file-write*', 'subpath', [commonDir]),
      ...rule('allow file-write*', 'subpath', [place.path, place.adminDir, ...stores]),
      ...rule('allow file-write*', 'literal', [...inGit('packed-refs.lock', ...own), ...opened]),
      ...rule('deny file-write*', 'literal', [path.join(place.path, '.git')]),
    );
  }
  if (!hasNetwork)
    rules.push('(deny network-outbound (remote ip "*:*"))', '(allow network-outbound (remote ip "localhost:*"))');
  rules.push(...rule('deny file-read* file-write*', 'subpath', hidden));
  rules.push(
    ...hidden.map((file) => `(deny network-outbound (remote unix-socket (subpath (param "P${paths.indexOf(file)}"))))`),
  );
  return [SANDBOX_EXEC, ...paths.flatMap((file, at) => ['-D', `P${at}=${file}`]), '-p', rules.join('\n')];
}
