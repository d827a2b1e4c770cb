import type { VNode } from 'preact';
import { useRef, useState } from 'preact/hooks';
import { count } from '../../base/text.js';
import type { LaneView } from '../../dashboard/protocol.js';
import { storageKeyOf, useReview, writtenOf } from '../diff/review.js';
import { call } from '../state/connection.js';
import { keyOf, type State, useStore } from '../state/store.js';
import { Dialog } from './dialog.js';
import { Check, Diffstat } from './lane-facts.js';

function Chosen({ lane }: { lane: LaneView }): VNode {
  const unsent = writtenOf(useReview(storageKeyOf(lane))).length;
  return (
    <li>
      <span class="name">{lane.name}</span>
      {unsent > 0 && <span class="tag warn">{count(unsent, 'comment')} not sent</span>}
      {!lane.path && <span class="tag warn">No tree: only its commits</span>}
      <Diffstat lane={lane} />
      <Check lane={lane} />
    </li>
  );
}

/** `chosen` are of one repository, as they were when the button was pressed. If one has changed since, none lands, and all are shown anew. */
export function LandDialog({
  lanes: chosen,
  fix,
  onClose,
}: {
  lanes: readonly LaneView[];
  fix?: boolean;
  onClose(): void;
}): VNode {
  const [[lanes, setLanes], now] = [useState(chosen), useRef<State['lanes']>(new Map())];
  now.current = useStore((state) => state.lanes);
  const [{ repo = '', name = '' } = {}] = lanes;
  const trunk = useStore(({ repos }) => repos.find(({ root }) => root === repo)?.trunk ?? 'trunk');
  const what = lanes.length === 1 ? name : count(lanes.length, 'lane');
  const run = (): Promise<void> =>
    call('land', { repo, shown: lanes.map((lane) => [lane.name, lane.version]), fix }).catch((error: unknown) => {
      setLanes(lanes.map((lane) => now.current.get(keyOf(lane)) ?? lane));
      throw error;
    });
  return (
    <Dialog
      title={fix ? `Hand ${what} back` : `Land ${what} on ${trunk}`}
      submit={{ label: fix ? 'Hand back' : 'Land', run }}
      onClose={onClose}
    >
      <p>
        {fix
          ? `Its agent gets it back with ${trunk} merged in, and is told what went wrong. If the check then passes, it lands.`
          : `Uncommitted work is committed first. ${trunk} moves only if the check passes on the result. Nothing is pushed.`}
      </p>
      <ul class="plain chosen">
        {lanes.map((lane) => (
          <Chosen key={lane.name} lane={lane} />
        ))}
      </ul>
    </Dialog>
  );
}
