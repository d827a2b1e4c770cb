/**
 * A project's install scripts set up git hooks, by writing to the hooks folder or to the repository's config. The
 * sandbox lets neither change, and the checkout has run the same scripts already. So both writes only seem to succeed.
 */
import fs from 'node:fs';
import path from 'node:path';
import { exists, lstatIfAny, namesIn, readIfAny, writeAtomically } from '../base/files.js';
import type { Location } from '../git/registrations.js';
import type { Repository } from '../git/repository.js';

/** Git exits with 4 if it cannot write its config. Package managers set `npm_lifecycle_event` for their scripts. */
const GIT_SHIM = `#!/bin/sh
own=\${0%/*} rest=:$PATH:
while case $rest in *":$own:"*) true ;; *) false ;; esac; do rest=\${rest%%":$own:"*}:\${rest#*":$own:"}; done
rest=\${rest#:}; PATH=\${rest%:}
case $1:$npm_lifecycle_event in config:*install | config:*prepare) ;; *) exec git "$@" ;; esac
{ said=$(git "$@" 2>&1 >&3); status=$?; } 3>&1
[ $status != 4 ] || exit 0
[ -z "$said" ] || printf '%s\\n' "$said" >&2
exit $status
`;

const ownFolder = ({ adminDir }: Pick<Location, 'adminDir'>, name: string): string =>
  path.join(adminDir, 'hermes-sandbox', name);

function stampOf(file: string): string {
  const stats = lstatIfAny(file);
  if (stats?.isDirectory())
    return namesIn(file)
      .map((name) => `${name} ${stampOf(path.join(file, name))}`)
      .join('\0');
  return stats?.isSymbolicLink()
    ? fs.readlinkSync(file)
    : stats?.isFile()
      ? `${stats.mode} ${readIfAny(file)}`
      : 'none';
}

/** A copy of the hooks folder to mount over it. What an earlier command wrote in it is undone. */
export function disposableHooks(repo: Repository, tree: Pick<Location, 'adminDir'>): string | undefined {
  const [real, copy] = [path.join(repo.commonDir, 'hooks'), ownFolder(tree, 'hooks')];
  if (!lstatIfAny(real)?.isDirectory()) return undefined;
  fs.mkdirSync(copy, { recursive: true });
  for (const name of new Set([...namesIn(real), ...namesIn(copy)])) {
    const [from, to] = [path.join(real, name), path.join(copy, name)];
    if (name.endsWith('.sample') || stampOf(from) === stampOf(to)) continue;
    fs.rmSync(to, { recursive: true, force: true });
    if (exists(from)) fs.cpSync(from, to, { recursive: true, verbatimSymlinks: true });
  }
  return copy;
}

/** The words to put before a command, so that it finds the stand-in for git. None in a tree with no install scripts. */
export function withGitShim(tree: Pick<Location, 'path' | 'adminDir'>): string[] {
  if (!exists(path.join(tree.path, 'package.json'))) return [];
  const bin = ownFolder(tree, 'bin');
  fs.mkdirSync(bin, { recursive: true });
  if (readIfAny(path.join(bin, 'git')) !== GIT_SHIM) writeAtomically(path.join(bin, 'git'), GIT_SHIM, { mode: 0o755 });
  return ['/bin/sh', '-c', 'export PATH="$0:$PATH"; exec "$@"', bin];
}
