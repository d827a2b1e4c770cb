import type { VNode } from 'preact';
import type { LaneView } from '../../dashboard/protocol.js';
import { FileDiffs } from '../diff/file-diff.js';
import { Check, Cost, Diffstat, isAtWork, State } from '../parts/lane-facts.js';
import { Prose } from '../parts/prose.js';
import { LaneQuestion } from '../parts/question.js';
import { Pending } from '../parts/states.js';
import { act } from '../state/connection.js';
import { laneHref } from '../state/route.js';
import { useQuery } from '../state/use-query.js';

function AttemptDiff({ attempt: { repo, name, files: stamp } }: { attempt: LaneView }): VNode {
  const { data: files, error } = useQuery('diff', { repo, name }, { stamp });
  if (!files) return <Pending error={error} />;
  return files.length > 0 ? <FileDiffs files={files} /> : <Pending text="No changes." />;
}

function Attempt({ attempt, lane }: { attempt: LaneView; lane: LaneView }): VNode {
  const { repo, name, version } = attempt;
  const { data: details } = useQuery('lane', { repo, name }, { stamp: version });
  const isPicked = lane.tree === name;
  // Follow-ups go to the lane, whose record is then the newer.
  const shown = isPicked ? lane : attempt;
  return (
    <section class={isPicked ? 'attempt picked' : 'attempt'} aria-label={name}>
      <div class="heading">
        <h2>
          <a href={laneHref(attempt)}>{name}</a>
        </h2>
        {isPicked ? (
          <span class="tag good">Picked</span>
        ) : (
          <button
            type="button"
            disabled={isAtWork(lane) || lane.state === 'landed' || !attempt.head || !attempt.is_surveyed}
            onClick={() => act('pick', { repo, name, version })}
          >
            Pick this one
          </button>
        )}
      </div>
      <div class="facts">
        <State lane={attempt} />
        <Diffstat lane={shown} />
        <Check lane={shown} />
        <Cost lane={attempt} />
      </div>
      <LaneQuestion lane={attempt} />
      {details?.answer ? <Prose text={details.answer} /> : <p class="hint">{attempt.activity}</p>}
      {attempt.head && <AttemptDiff attempt={attempt} />}
    </section>
  );
}

export function Attempts({ lane, attempts }: { lane: LaneView; attempts: readonly LaneView[] }): VNode {
  return (
    <div class="attempts scroll padded">
      {attempts.map((attempt) => (
        <Attempt key={attempt.name} attempt={attempt} lane={lane} />
      ))}
    </div>
  );
}
