/** Each shell's script only passes the words to `hermes __complete`, so it never goes out of date. */

import type { Command, Option } from 'commander';
import { API_NAMES } from '../../agent/model-config.js';
import { PROVIDER_NAMES } from '../../agent/providers.js';
import { TOOLSETS } from '../../agent/toolsets.js';
import { readSaved } from '../../archive/catalog.js';
import { shellWord } from '../../base/text.js';
import { readRefs } from '../../git/refs.js';
import { readRegistrations } from '../../git/registrations.js';
import { openRepository } from '../../git/repository.js';
import { printLines } from '../../print/output.js';
import { checkShell, SHELLS, type Shell } from '../shells.js';

const SCRIPTS: Record<Shell, string> = {
  bash: `_hermes() {
  local word
  COMPREPLY=()
  while IFS= read -r word; do COMPREPLY+=("$word"); done \\
    < <("\${COMP_WORDS[0]}" __complete -- "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _hermes hermes hermes-wt`,
  zsh: `#compdef hermes hermes-wt
_hermes() {
  local -a found
  found=(\${(f)"$("\${words[1]}" __complete -- "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( \${#found} )); then compadd -a found; else _files; fi
}
compdef _hermes hermes hermes-wt`,
  fish: `function __hermes_complete
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    set -l found ($words[1] __complete -- $words[2..] "$current" 2>/dev/null)
    if set -q found[1]
        printf '%s\\n' $found
    else
        __fish_complete_path "$current"
    end
end
complete -c hermes -f -a '(__hermes_complete)'
complete -c hermes-wt -f -a '(__hermes_complete)'`,
};

export function printScript(shell: string): void {
  printLines([SCRIPTS[checkShell(shell)]]);
}

/** Prints what the last word may become. */
export async function complete(program: Command, words: readonly string[]): Promise<void> {
  const partial = words.at(-1) ?? '';
  let command = program;
  let awaiting: Option | undefined;
  let repo = '.';
  let operands = 0;
  for (const word of words.slice(0, -1)) {
    if (word === '--' && !awaiting) return;
    const next = command.commands.find((one) => one.name() === word || one.aliases().includes(word));
    if (awaiting?.long === '--repo') repo = word;
    if (awaiting) awaiting = undefined;
    else if (next) command = next;
    else if (word.startsWith('-'))
      awaiting = command.options.find((one) => one.required && [one.short, one.long].includes(word));
    else operands += 1;
  }
  const help = command.createHelp();
  let choices: readonly string[];
  if (awaiting) choices = await valuesOf(awaiting.long ?? '', repo).catch(() => []);
  else if (partial.startsWith('-')) choices = help.visibleOptions(command).flatMap(({ long }) => long ?? []);
  else if (command.commands.length > 0) choices = help.visibleCommands(command).map((one) => one.name());
  else choices = await operandsOf(command, operands, repo).catch(() => []);
  // Bash inserts a word unquoted, so one that a shell would interpret is not offered.
  const isPlain = (choice: string): boolean => shellWord(choice.replace(/[\p{L}\p{M}]/gu, 'a')).at(0) !== "'";
  printLines([...new Set(choices)].filter((choice) => choice.startsWith(partial) && isPlain(choice)));
}

/** By the name of the argument, so that a new command needs no entry here. */
async function operandsOf(command: Command, given: number, dir: string): Promise<readonly string[]> {
  const argument = command.registeredArguments[given] ?? command.registeredArguments.find(({ variadic }) => variadic);
  const name = argument?.name();
  if (name === 'shell') return SHELLS;
  if (name === 'name' || name === 'names') return valuesOf(command.name(), dir);
  if (name !== 'lane' && name !== 'lanes') return [];
  const [{ currentLanes, readOverview }, { openWorkspace }] = await Promise.all([
    import('../../lane/overview.js'),
    import('../../worktree/workspace.js'),
  ]);
  return currentLanes(await readOverview(await openWorkspace({ repo: dir }))).map((lane) => lane.name);
}

async function valuesOf(what: string, dir: string): Promise<readonly string[]> {
  if (what === '--provider') return PROVIDER_NAMES;
  if (what === '--api') return [...API_NAMES];
  if (what === '--toolsets') return TOOLSETS;
  if (what === '--base' || what === '--branch') {
    const refs = await readRefs(
      (await openRepository(dir)).git,
      'refs/heads/',
      ...(what === '--base' ? ['refs/remotes/'] : []),
    );
    return [...refs.keys()].map((ref) => ref.replace(/^refs\/\w+\//, ''));
  }
  if (['restore', 'show', 'drop', 'export'].includes(what)) {
    const saved = await readSaved(await openRepository(dir));
    return saved.filter(({ kind }) => what === 'restore' || kind === 'archive').map(({ name }) => name);
  }
  if (!['remove', 'path', 'lock', 'unlock'].includes(what)) return [];
  return (await readRegistrations(await openRepository(dir)))
    .filter(({ place }) => place === 'tree')
    .map(({ name }) => name);
}
