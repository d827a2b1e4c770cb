/** No program can change its shell's folder, so `hermes cd` needs a function in the shell. All else passes through that. */

import { printJson, printLines } from '../../print/output.js';
import { CD_VARIABLE, checkShell, typedName } from '../shells.js';

// With the keyword, an alias of the same name is not expanded in the definition.
const forBashOrZsh = (name: string): string => `function ${name} {
  if [ "\${1-}" != cd ]; then
    command ${name} "$@"
    return
  fi
  local answer
  answer=$(${CD_VARIABLE}=1 command ${name} "$@") || return
  case $answer in
    /*) builtin cd -- "$answer" ;;
    *) printf '%s\\n' "$answer" ;;
  esac
}`;

const forFish = (name: string): string => `function ${name}
    if test "$argv[1]" != cd
        command ${name} $argv
        return
    end
    set -l lines
    ${CD_VARIABLE}=1 command ${name} $argv | read -z lines
    set -l code $pipestatus[1]
    test $code -eq 0; or return $code
    set -l answer (printf '%s' "$lines" | string collect)
    if test (string sub -l 1 -- "$answer" | string collect) = /
        cd "$answer"
    else
        printf '%s\\n' "$answer"
    end
end`;

export function shellInit(given: string, { json }: { json?: boolean }): void {
  const shell = checkShell(given);
  const script = (shell === 'fish' ? forFish : forBashOrZsh)(typedName());
  if (json) printJson({ shell, script });
  else printLines([script]);
}
