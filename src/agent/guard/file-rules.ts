import path from 'node:path';
import { foundBy, from, type Invocation, optionsOf } from './invocation.js';
import { type Access, type Bounds, placeOf } from './places.js';

type Targets = Partial<Record<Access, string[]>>;

const operands = (args: string[], valued?: string): string[] => optionsOf(args, valued).operands;

function copying(args: string[], valued: string): { sources: string[]; target: string[] } {
  const { operands: all, values } = optionsOf(args, valued);
  const [folder] = values('-t', '--target-directory');
  const sources = folder ? all : all.slice(0, -1);
  const last = folder ?? all.at(-1) ?? '';
  const isFolder = folder !== undefined || /(\/|^\.|^\/tmp)$/.test(last);
  return { sources, target: sources.map((source) => (isFolder ? `${last}/${path.basename(source)}` : last)) };
}

function inPlace(args: string[], valued: string): Targets {
  const { operands: all, has } = optionsOf(
    // What follows -i is a backup suffix, and BSD's sed takes an empty one as a word.
    args.filter(Boolean).map((arg) => arg.replace(/^(-[A-Za-z0-9]*?i)[.~].*/, '$1')),
    valued,
  );
  return has('-i', '--in-place') ? { writes: all.slice(has(...valued.split(' ')) ? 0 : 1) } : {};
}

const TARGET = '-t --target-directory -S';
const removes = (args: string[]): Targets => ({ removes: operands(args) });
const afterFirst = (args: string[]): Targets => ({
  writes: operands(args.map((arg) => arg.replace(/^-[rwx]+$/, 'a'))).slice(1),
});

/** The files that each program changes. */
const PROGRAMS = new Map<string, (args: string[]) => Targets>(
  Object.entries({
    rm: removes,
    rmdir: removes,
    unlink: removes,
    rimraf: removes,
    trash: removes,
    shred: (args) => ({ writes: operands(args, '-n -s') }),
    truncate: (args) => ({ writes: operands(args, '-s -r --size --reference') }),
    tee: (args) => ({ writes: operands(args) }),
    touch: (args) => ({ writes: operands(args, '-d -r -t --date --reference') }),
    chmod: afterFirst,
    chown: afterFirst,
    chgrp: afterFirst,
    dd: (args) => ({ writes: args.flatMap((arg) => (arg.startsWith('of=') ? arg.slice(3) : [])) }),
    mv: (args) => ({ removes: copying(args, TARGET).sources, writes: copying(args, TARGET).target }),
    cp: (args) => ({ writes: copying(args, TARGET).target }),
    install: (args) => ({ writes: copying(args, `${TARGET} -m -o -g`).target }),
    rsync: (args) => ({ writes: operands(args, '-e -f --exclude --include --filter').slice(-1) }),
    // `ln -sf` replaces a link that is there, and does not write through it.
    ln: (args) => ({ removes: copying(args, TARGET).target }),
    sed: (args) => inPlace(args, '-e -f --expression --file'),
    perl: (args) =>
      inPlace(
        args.filter((arg) => !/^-[MI]/.test(arg)),
        '-e -E',
      ),
    find: (args) => (args.includes('-delete') ? { removes: foundBy(args) } : {}),
    curl: (args) => ({ writes: optionsOf(args, '-o --output -H -d -X -u').values('-o', '--output') }),
    wget: (args) => ({ writes: optionsOf(args, '-O --output-document').values('-O', '--output-document') }),
    unzip: (args) => ({ writes: optionsOf(args, '-d').values('-d') }),
    tar: ([first = '', ...rest]) => {
      const { has, values } = optionsOf([first.replace(/^\b/, '-'), ...rest], '-f --file -C --directory');
      if (has('-x', '--extract')) return { writes: [values('-C', '--directory')[0] ?? '.'] };
      return has('-c', '--create') ? { writes: values('-f', '--file') } : {};
    },
  } satisfies Record<string, (args: string[]) => Targets>),
);

export function fileDanger({ name, args, cwd }: Invocation, bounds: Bounds): string | undefined {
  const targets = PROGRAMS.get(name)?.(args) ?? {};
  for (const access of ['removes', 'writes'] as const) {
    for (const file of targets[access] ?? []) {
      const place = file === '' || file === '-' ? undefined : placeOf(from(cwd, file), access, bounds);
      if (place?.kind === 'foreign') return `\`${name}\` would change ${place.description}`;
    }
  }
  return undefined;
}
