/** Reads and writes single files at the far end of a link. */
import { shellWord, size } from '../../base/text.js';
import type { ShellFiles } from '../../process/shell.js';
import type { Far } from './job.js';
import { call, ScriptFailed } from './link.js';

const MISSING = 44;

/** `tree` is the only folder that may be written in, wherever links there lead. */
export function farFiles({ link, theirName }: Far, tree: string): Pick<ShellFiles, 'read' | 'write'> {
  const begin = (file: string): string =>
    `file=${shellWord(theirName(file))}; refuse() { printf '%s %s\\n' "$file" "$1" >&2; exit 1; }
    [ ! -d "$file" ] || refuse 'is a folder'; [ ! -e "$file" ] || [ -f "$file" ] || refuse 'is not a regular file'`;
  return {
    read: (file, mostBytes) =>
      call(
        link,
        `${begin(file)}; [ -e "$file" ] || exit ${MISSING}
        [ $(wc -c < "$file") -le ${mostBytes} ] || refuse 'is over the limit of ${size(mostBytes)}. Use the terminal'
        cat "$file"`,
      ).catch((error: unknown) => {
        if (error instanceof ScriptFailed && error.exitCode === MISSING) return undefined;
        throw error;
      }),
    async write(file, bytes) {
      await call(
        link,
        `${begin(file)}; [ ! -L "$file" ] || refuse 'is a link. Write to what it leads to'
        folder=\${file%/*}; above=$folder; while [ ! -d "$above" ]; do above=\${above%/*}; done
        case $(cd "$above" && pwd -P)/ in ${shellWord(theirName(tree))}/*) ;; *) refuse "is outside the agent's folder" ;; esac
        mkdir -p "$folder"; draft=$folder/.hermes-$$.tmp; trap 'rm -f "$draft"' EXIT
        [ ! -e "$file" ] || cp -p "$file" "$draft"
        cat > "$draft"; [ $(wc -c < "$draft") -eq ${bytes.length} ]; mv "$draft" "$file"`,
        { input: () => bytes },
      );
    },
  };
}
