/** The small pieces in which a lane's facts are shown, the same on every screen. */

import type { VNode } from 'preact';
import { count, dollars, duration, firstFew, shortCount } from '../../base/text.js';
import type { LaneView } from '../../dashboard/protocol.js';
import { Icon } from './icon.js';

type Of = { lane: LaneView };

export const isAtWork = ({ state }: LaneView): boolean =>
  /^(queued|working|waiting-for-approval|checking)$/.test(state);

export const firstLine = (text: string | null): string => text?.trim().split('\n', 1)[0] ?? '';

export const ago = (at: number | string): string => `${duration(Date.now() - new Date(at).getTime())} ago`;

function stateOf({ state, status, group, question, set_aside, diffstat }: LaneView): [text: string, tone: string] {
  if (state === 'waiting-for-approval') return [question?.kind === 'question' ? 'question' : 'approval', 'warn'];
  if (state === 'working' || state === 'checking') return [state, 'busy'];
  if (set_aside) return ['set aside', 'warn'];
  if (state === 'failed') return [status === 'timed-out' ? 'timed out' : state, 'bad'];
  if (state === 'cancelled') return ['stopped', group === 'you' ? 'warn' : ''];
  if (group === 'ready') return ['ready', 'good'];
  if (state === 'landed') return [state, 'landed'];
  return [status === 'unchanged' && !diffstat?.files ? status : state, group === 'you' ? 'warn' : ''];
}

export function State({ lane }: Of): VNode {
  const [text, tone] = stateOf(lane);
  return (
    <span class="state">
      <span class={`dot ${tone}`} />
      {text}
    </span>
  );
}

export function Lines({ added, deleted }: { added: number; deleted: number }): VNode {
  return (
    <span class="lines">
      {added > 0 && <span class="good">+{shortCount(added)}</span>}{' '}
      {deleted > 0 && <span class="bad">−{shortCount(deleted)}</span>}
    </span>
  );
}

export function Diffstat({ lane: { diffstat } }: Of): VNode {
  return (
    <span class="diffstat">
      {!!diffstat?.files && (
        <>
          {count(diffstat.files, 'file')} <Lines {...diffstat} />
        </>
      )}
    </span>
  );
}

export function Check({ lane: { check, verified, state } }: Of): VNode {
  if (!check || state === 'checking') return <span class="check" />;
  if (!check.passed)
    return (
      <span class="check bad" title={check.command}>
        <Icon name="failed" />
        check failed
      </span>
    );
  if (!verified && state !== 'landed')
    return (
      <span class="check warn" title="It has changed since its check passed">
        unverified
      </span>
    );
  return (
    <span class="check good" title={check.command}>
      <Icon name="passed" />
      check passed
    </span>
  );
}

export function Cost({ lane: { cost_usd, tokens } }: Of): VNode {
  const used = tokens > 0 ? `${shortCount(tokens)} tokens` : '';
  return (
    <span class="cost" title={used}>
      {cost_usd === null ? used : dollars(cost_usd)}
    </span>
  );
}

export function Conflicts({ lane: { conflicts, conflict_count } }: Of): VNode | null {
  if (conflict_count === 0) return null;
  const more = conflict_count > 1 ? ` +${conflict_count - 1}` : '';
  return (
    <span class="tag bad" title={firstFew(conflicts, 5)}>
      <span>conflicts with {conflicts[0]}</span>
      {more}
    </span>
  );
}

export function PullRequest({ lane: { pull_request: pull } }: Of): VNode | null {
  if (!pull) return null;
  const { number, url, state, draft, ci, review } = pull;
  const open = [draft && 'draft', ci !== 'none' && `CI ${ci}`, review !== 'none' && review.replace('-', ' ')].filter(
    Boolean,
  );
  const tone = state === 'merged' ? 'good' : ci === 'failed' || review === 'changes-requested' ? 'bad' : '';
  return (
    <a class={`tag ${tone}`} href={/^https?:\/\//.test(url) ? url : undefined} target="_blank" rel="noreferrer">
      <span>
        #{number} {(state === 'open' && open.join(', ')) || state}
      </span>
    </a>
  );
}
