import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import { printableLine } from '../../base/text.js';
import type { LaneView } from '../../dashboard/protocol.js';
import { Check, Conflicts, Cost, Diffstat, firstLine, PullRequest, State } from '../parts/lane-facts.js';
import { LaneQuestion } from '../parts/question.js';
import { laneHref } from '../state/route.js';

function rowOf(lane: LaneView, repoName?: string): VNode {
  const { name, task, activity, question, set_aside, agent, worker, kind, state } = lane;
  const doing = !question && state !== 'landed' && (set_aside ?? activity);
  const labels = [
    repoName,
    agent !== 'hermes' && agent,
    /^(session|job|subagent)$/.test(kind ?? '') && kind,
    worker && `on ${worker}`,
  ];
  return (
    <li class="lane-row">
      <State lane={lane} />
      <div class="about">
        <a href={laneHref(lane)} data-stop>
          {printableLine(firstLine(task).slice(0, 300) || name)}
        </a>
        <p>
          <span class="name">{printableLine(name)}</span>
          {labels.filter(Boolean).map((label) => (
            <span key={label} class="label">
              {label}
            </span>
          ))}
          {doing && (
            <span class="activity" title={doing}>
              {printableLine(doing)}
            </span>
          )}
        </p>
      </div>
      <div class="facts">
        <span class="tags">
          <Conflicts lane={lane} />
          <PullRequest lane={lane} />
        </span>
        <Diffstat lane={lane} />
        <Check lane={lane} />
        <Cost lane={lane} />
      </div>
      {lane.group === 'you' && <LaneQuestion lane={lane} />}
    </li>
  );
}

export const LaneRow = ({ lane, repoName }: { lane: LaneView; repoName?: string }): VNode =>
  useMemo(() => rowOf(lane, repoName), [lane, repoName]);
