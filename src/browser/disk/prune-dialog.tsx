import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { MB, printable, size } from '../../base/text.js';
import { Dialog } from '../parts/dialog.js';
import { Pending } from '../parts/states.js';
import { call } from '../state/connection.js';
import { useQuery } from '../state/use-query.js';

/** If what is due changes meanwhile, nothing is pruned, and the preview is made again. */
export function PruneDialog({ repo, onClose }: { repo: string; onClose(): void }): VNode {
  const [round, setRound] = useState(0);
  const { data: preview, error, stamp } = useQuery('previewPrune', { repo }, { stamp: round });
  const run = (): Promise<unknown> =>
    call('prune', { repo, version: preview?.version ?? '' }).catch((refusal: unknown) => {
      setRound(round + 1);
      throw refusal;
    });
  const list = (lines: readonly string[]): VNode => (
    <ul class="deeds">
      {lines.map((line) => (
        <li key={line}>{printable(line)}</li>
      ))}
    </ul>
  );
  return (
    <Dialog
      title="Prune"
      submit={{ label: 'Prune', isDisabled: !preview?.actions.length || stamp !== round, run }}
      onClose={onClose}
    >
      {!preview && <Pending error={error} text="Working out what is due…" />}
      {preview?.actions.length === 0 && <p>Nothing is due. Each tree's reason is in the table.</p>}
      {!!preview?.actions.length && (
        <>
          <p>
            This frees {size(preview.freed_mb * MB)}. A tree or branch that is removed can be restored from this screen.
          </p>
          {list(preview.actions)}
        </>
      )}
      {!!preview?.errors.length && <div class="problem">{list(preview.errors)}</div>}
    </Dialog>
  );
}
