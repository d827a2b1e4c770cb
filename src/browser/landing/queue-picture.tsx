/** One landing: a column for each lane, and a bar for each check across the lanes that it covered. */

import type { VNode } from 'preact';
import { count, elapsed, firstFew, printable, printableLine } from '../../base/text.js';
import type { LandingState, LandingStep } from '../../land/progress.js';
import { ago } from '../parts/lane-facts.js';
import { laneHref } from '../state/route.js';

const TONES: Record<LandingStep['state'], string> = {
  running: 'busy',
  passed: 'good',
  'no-check': 'good',
  failed: 'bad',
  interrupted: '',
};
const MOST_NUMBERED = 24;

const titleOf = ({ kind, lanes }: LandingStep): string =>
  ({
    batch: `Batch of ${lanes.length}`,
    bisect: `Bisect: first ${lanes.length}`,
    retry: 'The suspect, again',
    trunk: 'Trunk by itself',
  })[kind];

export function QueuePicture({ repo, landing }: { repo: string; landing: LandingState }): VNode {
  const { lanes, steps, is_over, started_at, trunk } = landing;
  const results = new Map(Object.entries(landing.results));
  const toneOf = (name: string): string => {
    const status = results.get(name)?.status;
    return status === undefined || status === 'cancelled' ? '' : status.endsWith('landed') ? 'good' : 'bad';
  };
  const checking = new Set(steps.flatMap((step) => (step.state === 'running' ? step.lanes : [])));
  const landed = lanes.filter((name) => results.get(name)?.status === 'landed').length;
  const columns = {
    gridTemplateColumns: `repeat(${lanes.length}, minmax(0, 1fr))`,
    columnGap: lanes.length > MOST_NUMBERED ? 0 : undefined,
  };
  return (
    <div class="queue card">
      <p class="summary">
        <span class={`dot ${is_over ? '' : 'busy'}`} />
        <strong>
          {landed} of {count(lanes.length, 'lane')} landed on {trunk}
          {is_over ? '' : ' so far'}
        </strong>
        <span class="hint">
          {count(steps.length, 'check')}, begun {ago(started_at)}
        </span>
      </p>
      <ol class="plain steps" aria-label="Checks">
        {steps.length > 0 && lanes.length <= MOST_NUMBERED && (
          <li aria-hidden="true">
            <span />
            <span class="track numbers" style={columns}>
              {lanes.map((name, at) => (
                <span key={name}>{at + 1}</span>
              ))}
            </span>
          </li>
        )}
        {steps.map((step, at) => (
          <li
            key={at}
            title={firstFew(
              step.lanes.map((place) => lanes[place] ?? ''),
              8,
            )}
          >
            <span>{titleOf(step)}</span>
            <span class="track" style={columns}>
              {step.lanes.map((place) => (
                <span
                  key={place}
                  class={`cell ${TONES[step.state]}`}
                  style={{ gridColumn: `${place + 1}`, gridRow: '1' }}
                />
              ))}
            </span>
            <span class={TONES[step.state]}>
              {step.state.replace('-', ' ')}{' '}
              <span class="hint">{step.took_ms !== undefined && elapsed(step.took_ms)}</span>
            </span>
          </li>
        ))}
      </ol>
      <ol class="outcomes" aria-label="Lanes in the queue">
        {lanes.map((name, at) => {
          const { status, reason = '' } = results.get(name) ?? {};
          const waiting = is_over ? 'not reached' : checking.has(at) ? 'being checked' : 'waiting';
          return (
            <li key={name}>
              <a class="name" href={laneHref({ repo, name })}>
                {printableLine(name)}
              </a>{' '}
              <span class={toneOf(name) || 'hint'}>
                {status ? printable(status === 'landed' ? `landed ${reason}` : reason) : waiting}
              </span>
            </li>
          );
        })}
      </ol>
    </div>
  );
}
