/** A lane's diff, and the review of it. */

import type { VNode } from 'preact';
import { useMemo, useRef, useState } from 'preact/hooks';
import { count, printableLine } from '../../base/text.js';
import type { LaneView } from '../../dashboard/protocol.js';
import { FileDiffs } from '../diff/file-diff.js';
import { followUpOf, placeOf, type Review, storageKeyOf, useReview, writtenOf } from '../diff/review.js';
import { Dialog } from '../parts/dialog.js';
import { isAtWork } from '../parts/lane-facts.js';
import { Empty, Pending, Problem } from '../parts/states.js';
import { call } from '../state/connection.js';
import { useMedia } from '../state/use-media.js';
import { useQuery } from '../state/use-query.js';
import { useStored } from '../state/use-stored.js';

function ReviewDialog({ lane, review, onClose }: { lane: LaneView; review: Review; onClose(): void }): VNode {
  const [[summary, setSummary], comments] = [useStored(`summary:${storageKeyOf(lane)}`, ''), writtenOf(review)];
  const run = async (): Promise<void> => {
    const { repo, name, version } = lane;
    await call('send', { repo, name, version, text: followUpOf(comments, summary) });
    review.remove(...comments.map(({ id }) => id));
    setSummary('');
  };
  return (
    <Dialog
      title="Send your review"
      submit={{ label: `Send ${count(comments.length, 'comment')}`, isDisabled: comments.length === 0, run }}
      onClose={onClose}
    >
      <textarea
        aria-label="Summary"
        placeholder="Anything to say about the whole? This is optional."
        rows={2}
        value={summary}
        onInput={(event) => setSummary(event.currentTarget.value)}
      />
      <ul class="plain gathered">
        {comments.map((comment) => (
          <li key={comment.id}>
            <div>
              <span class="name">{printableLine(placeOf(comment))}</span>
              <p>{comment.text}</p>
            </div>
            <button type="button" class="quiet" onClick={() => review.remove(comment.id)}>
              Delete
            </button>
          </li>
        ))}
      </ul>
    </Dialog>
  );
}

function Nothing({ lane, turn }: { lane: LaneView; turn?: number }): VNode {
  if (turn) return <Empty title={`Turn ${turn} changed nothing`} />;
  if (lane.state === 'landed')
    return (
      <Empty title="It has landed">
        <p>Its work is on trunk. A follow-up starts it again from there.</p>
      </Empty>
    );
  if (isAtWork(lane))
    return (
      <Empty title="No changes yet">
        <p>They show up here as the agent makes them.</p>
      </Empty>
    );
  return (
    <Empty title="No changes">
      <p>Send a follow-up to give the agent more to go on.</p>
    </Empty>
  );
}

function Diff({ lane, turns, review }: { lane: LaneView; turns: number; review: Review }): VNode {
  const { repo, name } = lane;
  const [[turn, setTurn], [wantsSplit, setSplit], box] = [
    useState<number>(),
    useStored('split', false),
    useRef<HTMLDivElement>(null),
  ];
  const hasRoom = useMedia('(min-width: 760px)');
  const { data: files, error } = useQuery('diff', { repo, name, turn }, { stamp: `${lane.files} ${lane.ended_at}` });
  const jump = ({ currentTarget: select }: { currentTarget: HTMLSelectElement }): void => {
    box.current?.querySelector(`[data-file="${select.value}"]`)?.scrollIntoView();
    select.value = '';
  };
  const options = useMemo(
    () =>
      files?.map(({ id, path }) => (
        <option key={id} value={id}>
          {printableLine(path)}
        </option>
      )),
    [files],
  );
  const viewed = new Set(review.viewed);
  return (
    <>
      <div class="toolbar">
        {turns > 1 && (
          <select
            aria-label="Which changes"
            value={turn ?? 0}
            onChange={(event) => setTurn(Number(event.currentTarget.value) || undefined)}
          >
            {Array.from({ length: turns + 1 }, (_, at) => (
              <option key={at} value={at}>
                {at === 0 ? 'All turns' : `Turn ${at}`}
              </option>
            ))}
          </select>
        )}
        {files && files.length > 1 && (
          <select aria-label="Go to a file" onChange={jump}>
            <option value="">Go to a file</option>
            {options}
          </select>
        )}
        <span class="hint">
          {!!files?.length && `${files.filter(({ id }) => viewed.has(id)).length} of ${files.length} viewed`}
          {!!files?.length && <span class="wide-only"> · Click a line's number to comment</span>}
        </span>
        {hasRoom && (
          <fieldset class="segments" aria-label="Layout">
            <button type="button" aria-pressed={!wantsSplit} onClick={() => setSplit(false)}>
              Unified
            </button>
            <button type="button" aria-pressed={wantsSplit} onClick={() => setSplit(true)}>
              Split
            </button>
          </fieldset>
        )}
      </div>
      <div class="scroll padded" ref={box}>
        {files ? <Problem text={error} /> : <Pending error={error} />}
        {files?.length === 0 && <Nothing lane={lane} turn={turn} />}
        {files && <FileDiffs files={files} isSplit={wantsSplit && hasRoom} review={review} />}
      </div>
    </>
  );
}

export function Changes({ lane, turns }: { lane: LaneView; turns: number }): VNode {
  const [review, [isSending, setSending]] = [useReview(storageKeyOf(lane)), useState(false)];
  const written = writtenOf(review).length;
  return (
    <>
      {lane.head ? <Diff lane={lane} turns={turns} review={review} /> : <Nothing lane={lane} />}
      {written > 0 && (
        <div class="review-bar">
          <span>{count(written, 'comment')}, not sent yet</span>
          <button type="button" class="primary" onClick={() => setSending(true)}>
            Send review…
          </button>
        </div>
      )}
      {isSending && <ReviewDialog lane={lane} review={review} onClose={() => setSending(false)} />}
    </>
  );
}
