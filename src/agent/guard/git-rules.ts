import path from 'node:path';
import { from, type Invocation, type Options, optionsOf } from './invocation.js';
import { type Bounds, placeOf } from './places.js';

type Rule = (options: Options) => string | false;

const VALUED: Record<string, string> = {
  push: '-o --push-option --repo',
  stash: '-m --message',
  config: '-f --file --type --default',
  tag: '-m -F -u --message',
  branch: '-u --sort --format',
  clone: '-b --branch --depth -o --origin -c --config --reference --filter',
  init: '-b --initial-branch',
  checkout: '-b -B',
  switch: '-c -C',
};

const first = ({ operands }: Options, pattern: RegExp): boolean => pattern.test(operands[0] ?? '');
const REWRITES = 'rewrites branches that other trees use';
const DROPS_OBJECTS = 'deletes objects that other trees may be about to use';

/** What each subcommand can do to the state that all trees of a repository share. */
const SHARED = new Map<string, Rule>(
  Object.entries({
    stash: (options) =>
      !first(options, /^(list|show)$/) && 'changes the stash, which all trees share (make a commit instead)',
    worktree: (options) => first(options, /^(remove|prune|move|unlock|repair)$/) && 'can destroy or unlock other trees',
    branch: ({ has }) =>
      has('-d', '-D', '--delete', '-m', '-M', '--move', '-C', '-f', '--force') &&
      "deletes or moves a branch, which may hold another agent's work",
    checkout: ({ has }) => has('-B', '--ignore-other-worktrees') && "can reset another agent's branch",
    switch: ({ has }) => has('-C', '--force-create', '--ignore-other-worktrees') && "can reset another agent's branch",
    tag: ({ has }) => has('-d', '--delete', '-f', '--force') && 'deletes or moves a tag, which all trees share',
    fetch: ({ has, operands }) =>
      operands
        .slice(1)
        .some((spec) => /:(?!refs\/remotes\/)./.test(spec) && (spec[0] === '+' || has('-f', '--force'))) &&
      "overwrites a local branch, which may hold another agent's work",
    'update-ref': () => 'changes refs that all trees share',
    reflog: (options) => first(options, /^(expire|delete|drop)$/) && 'erases the record that lost commits are found by',
    gc: ({ values }) => values('--prune').some((when) => when !== 'never') && DROPS_OBJECTS,
    prune: ({ has }) => !has('-n', '--dry-run') && DROPS_OBJECTS,
    'filter-branch': () => REWRITES,
    'filter-repo': () => REWRITES,
    remote: (options) => first(options, /^(remove|rm|rename|set-url)$/) && 'changes a remote, which all trees share',
    config: (options) =>
      writesConfig(options) &&
      !options.has('-f', '--file') &&
      'changes settings that all trees share (use `git -c name=value` instead)',
  } satisfies Record<string, Rule>),
);

const READS =
  /^(status|log|show|diff(-\w+)?|blame|grep|describe|shortlog|ls-\w+|rev-\w+|cat-file|show-\w+|for-each-ref|merge-base|name-rev|cherry|range-diff|check-\w+|count-objects|archive|fetch|version|help|)$/;

function writesConfig(options: Options): boolean {
  if (options.has('--unset', '--unset-all', '--remove-section', '--rename-section', '-e', '--edit')) return true;
  if (options.has('--get', '--get-all', '--get-regexp', '--get-urlmatch', '-l', '--list')) return false;
  return options.operands.length > 1 && !first(options, /^(get|list)$/);
}

function onlyReads(command: string, options: Options): boolean {
  if (command === 'config') return !writesConfig(options);
  if (/^(branch|tag|remote|stash|worktree|reflog)$/.test(command)) {
    return first(options, /^(list|show|get-url|)$/) || options.has('-l', '--list', '--contains', '--merged');
  }
  return READS.test(command);
}

function pushDanger({ has, operands }: Options): string | undefined {
  if (has('-n', '--dry-run')) return undefined;
  if (has('-f', '--force', '--force-with-lease', '--mirror') || operands.some((spec) => spec.startsWith('+'))) {
    return "a force-push can erase other people's commits on the remote";
  }
  const deletes = has('-d', '--delete', '--prune') || operands.some((spec) => /^:./s.test(spec));
  return deletes ? '`git push` would delete refs on the remote' : undefined;
}

export function gitDanger({ args, cwd, env }: Invocation, bounds: Bounds): string | undefined {
  const global = optionsOf(args, '-C -c --git-dir --work-tree --namespace', { stopAtOperand: true });
  const [command = '', ...rest] = global.operands;
  const options = optionsOf(rest, Object.hasOwn(VALUED, command) ? VALUED[command] : '');
  if (rest[0] === '--help' || rest[0] === '-h') return undefined;

  const here = global.values('-C').reduce(from, cwd);
  const named = [...global.values('--git-dir', '--work-tree'), env.GIT_DIR, env.GIT_WORK_TREE];
  const [source, copy = path.basename(source ?? '.', '.git')] = options.operands;
  const created = command === 'clone' ? copy : command === 'init' ? source : undefined;
  const places = [created ?? '.', ...named.flatMap((folder) => folder?.replace(/(^|\/)\.git\/?$/, '$1.') ?? [])].map(
    (folder) => placeOf(from(here, folder), 'writes', bounds),
  );

  const pushed = command === 'push' ? pushDanger(options) : undefined;
  if (pushed) return pushed;
  // A repository that the agent made for an experiment has its own settings.
  const isOwn = places.every(({ kind }) => kind === 'temporary') && !options.has('--global', '--system');
  const harm =
    (command === 'config' && isOwn) || (command === 'stash' && bounds.hasOwnStash)
      ? false
      : SHARED.get(command)?.(options);
  if (harm) return `\`git ${command}\` ${harm}`;

  const forces = rest.join(' ').match(/(?<=(?:^| )-[a-zA-Z]{0,8})f|--force/g)?.length ?? 0;
  if (command === 'clean' && forces > 1 && placeOf(`${bounds.dir}/.worktrees`, 'removes', bounds).kind === 'foreign') {
    return "`git clean` forced twice deletes nested repositories, other agents' trees among them";
  }
  const foreign = onlyReads(command, options) ? undefined : places.find((place) => place.kind === 'foreign');
  return foreign && `\`git ${command}\` would act on ${foreign.description}`;
}
