/** What is under way, how it ended, and what was refused. One that holds what a person wrote stays until it is closed. */

import type { VNode } from 'preact';
import { useEffect } from 'preact/hooks';
import { printable } from '../../base/text.js';
import type { JobView } from '../../dashboard/protocol.js';
import { act, call } from '../state/connection.js';
import { change, useStore } from '../state/store.js';
import { Icon } from './icon.js';

const SHOWN_MS = { done: 7000, failed: 30_000 };
const MOST_LINES = 6;

/** An agent's work shows in its lane or its session. */
const showsElsewhere = ({ kind, state, lines }: JobView): boolean =>
  /^(start|send|continue)$/.test(kind) &&
  (state === 'running' ? lines.length === 0 : state === 'done' && lines.length < 2);

function Close({ onClick }: { onClick(): void }): VNode {
  return (
    <button type="button" class="quiet" aria-label="Close" onClick={onClick}>
      <Icon name="failed" />
    </button>
  );
}

function JobNotice({ job }: { job: JobView }): VNode | null {
  const { id, state, title, progress, lines, text } = job;
  const forget = (): void => void call('forgetJob', { job: id }).catch(() => {});
  useEffect(() => {
    const timer =
      state === 'running' || text ? undefined : setTimeout(forget, SHOWN_MS[state] * Math.min(2, lines.length || 1));
    return () => clearTimeout(timer);
  }, [state]);
  if (showsElsewhere(job)) return null;
  const shown = lines.length > MOST_LINES ? [...lines.slice(0, MOST_LINES - 2), '…', ...lines.slice(-1)] : lines;
  return (
    <div class="notice">
      <span class={`dot ${{ running: 'busy', done: 'good', failed: 'bad' }[state]}`} />
      <div>
        <strong>{title}</strong>
        {[...shown, progress].filter(Boolean).map((line) => (
          <p key={line}>{printable(line)}</p>
        ))}
        {text && <pre>{text}</pre>}
      </div>
      {state === 'running' ? (
        <button type="button" onClick={() => act('interruptJob', { job: id })}>
          Interrupt
        </button>
      ) : (
        <Close onClick={forget} />
      )}
    </div>
  );
}

export function Notices(): VNode {
  const [jobs, refusals] = [useStore(({ jobs }) => jobs), useStore(({ refusals }) => refusals)];
  return (
    <section class="notices" aria-label="Notices" aria-live="polite">
      {jobs.map((job) => (
        <JobNotice key={job.id} job={job} />
      ))}
      {refusals.map((message) => (
        <div key={message} class="notice">
          <span class="dot bad" />
          <p>{printable(message)}</p>
          <Close onClick={() => change((state) => ({ refusals: state.refusals.filter((one) => one !== message) }))} />
        </div>
      ))}
    </section>
  );
}
