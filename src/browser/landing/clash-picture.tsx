/** The lanes in landing order, under trunk, with an arc between each two that change the same files. */

import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { firstFew, printableLine } from '../../base/text.js';
import type { Result } from '../state/connection.js';
import { laneHref } from '../state/route.js';

type Clashes = Result<'clashes'>;
type Pair = Clashes['pairs'][number];

const [ROW, WIDTH, EDGE] = [44, 96, 86];

/** Trunk is the empty name, since a lane may have the name of its branch. */
const endsOf = ({ lanes: [a, b], with_trunk }: Pair): [string, string] => [a, with_trunk ? '' : b];

function describe(name: string, pairs: readonly Pair[], trunk: string): string {
  const conflicts = pairs.filter(({ merges }) => !merges);
  const told = conflicts.length > 0 ? conflicts : pairs;
  const others = told.map((pair) => endsOf(pair).find((end) => end !== name) || trunk);
  const files = [...new Set(told.flatMap((pair) => pair.files))];
  if (told.length === 0) return 'No lane clashes with it';
  return `${conflicts.length > 0 ? 'Conflicts with' : 'Merges cleanly with'} ${firstFew(others)}${files.length > 0 ? `, in ${firstFew(files)}` : ''}`;
}

export function ClashPicture({
  repo,
  trunk,
  clashes: { pairs, order },
}: {
  repo: string;
  trunk: string;
  clashes: Clashes;
}): VNode {
  const [focus, setFocus] = useState<string>();
  const involved = new Set(pairs.flatMap(endsOf));
  const names = [...new Set(['', ...order.filter((name) => involved.has(name)), ...involved])];
  const yOf = (name: string): number => (names.indexOf(name) + 0.5) * ROW;
  const pairsOf = (name: string): Pair[] => pairs.filter((pair) => endsOf(pair).includes(name));
  const arcOf = (pair: Pair): VNode => {
    const ends = endsOf(pair);
    const [top = 0, bottom = 0] = ends.map(yOf).sort((a, b) => a - b);
    const bulge = (EDGE - 6) * (1 - 0.72 ** ((bottom - top) / ROW));
    const isDim = focus !== undefined && !ends.includes(focus);
    return (
      <path
        key={ends.join('\0')}
        class={`${pair.merges ? 'merges' : 'conflicts'} ${isDim ? 'dim' : ''}`}
        d={`M${EDGE} ${top}A${bulge} ${(bottom - top) / 2} 0 0 0 ${EDGE} ${bottom}`}
      />
    );
  };
  return (
    <div class="clashes card">
      <svg width={WIDTH} height={names.length * ROW} role="img" aria-label="Arcs between the lanes that clash">
        {pairs.toReversed().map(arcOf)}
        {names.map((name) => (
          <circle key={name} class={name ? '' : 'trunk'} cx={EDGE} cy={yOf(name)} r={4} />
        ))}
      </svg>
      <ul class="plain" onPointerLeave={() => setFocus(undefined)}>
        {names.map((name) => {
          const text = printableLine(describe(name, pairsOf(name), trunk));
          return (
            <li key={name} onPointerEnter={() => setFocus(name)}>
              {name ? (
                <a class="name" href={laneHref({ repo, name })} data-stop onFocus={() => setFocus(name)}>
                  {printableLine(name)}
                </a>
              ) : (
                <strong class="name">{trunk}</strong>
              )}
              <p class={pairsOf(name).some(({ merges }) => !merges) ? 'bad' : 'hint'} title={text}>
                {text}
              </p>
            </li>
          );
        })}
      </ul>
    </div>
  );
}
