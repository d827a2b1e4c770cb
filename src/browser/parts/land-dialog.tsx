import type { VNode } from 'preact';
import { count } from '../../base/text.js';
import type { LaneView } from '../../dashboard/protocol.js';
import { call } from '../state/connection.js';
import { useStore } from '../state/store.js';
import { Dialog } from './dialog.js';
import { Check, Diffstat } from './lane-facts.js';

/** `lanes` are of one repository, as they were when the button was pressed. If one has changed since, none lands. */
export function LandDialog({
  lanes,
  fix,
  onClose,
}: {
  lanes: readonly LaneView[];
  fix?: boolean;
  onClose(): void;
}): VNode {
  const [{ repo = '', name = '' } = {}] = lanes;
  const trunk = useStore(({ repos }) => repos.find(({ root }) => root === repo)?.trunk ?? 'trunk');
  const what = lanes.length === 1 ? name : count(lanes.length, 'lane');
  const run = (): Promise<void> => call('land', { repo, shown: lanes.map((lane) => [lane.name, lane.version]), fix });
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
          <li key={lane.name}>
            <span class="name">{lane.name}</span>
            <Diffstat lane={lane} />
            <Check lane={lane} />
          </li>
        ))}
      </ul>
    </Dialog>
  );
}
