import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { count, printable, printableLine } from '../../base/text.js';
import type { LaneView, RepoView } from '../../dashboard/protocol.js';
import { storageKeyOf } from '../diff/review.js';
import { LandDialog } from '../parts/land-dialog.js';
import { Check, Conflicts, Diffstat, firstLine, PullRequest } from '../parts/lane-facts.js';
import { Empty, NoRepository, Pending } from '../parts/states.js';
import { laneHref } from '../state/route.js';
import { useStore } from '../state/store.js';
import { useQuery } from '../state/use-query.js';
import { useStored } from '../state/use-stored.js';
import { ClashPicture } from './clash-picture.js';
import { QueuePicture } from './queue-picture.js';

const KEPT_TICKS = 1000;

type Choose = (choice: { lanes: LaneView[]; fix?: boolean }) => void;

/** As for `land --all`: a task that has passed. Anything else lands only when it is ticked. */
const isUsual = ({ kind, status, pull_request, path, worker }: LaneView): boolean =>
  /^(batch|task|background)$/.test(kind ?? '') && status === 'passed' && !pull_request && (path ?? worker) !== null;

function Ready({
  repo,
  lanes,
  isLanding,
  onChoose,
}: {
  repo: string;
  lanes: LaneView[];
  isLanding: boolean;
  onChoose: Choose;
}): VNode {
  const [ticks, setTicks] = useStored<Record<string, boolean>>(`ticks:${repo}`, {});
  const ticked = lanes.filter((lane) => ticks[storageKeyOf(lane)] ?? isUsual(lane));
  const tick = (lane: LaneView, isTicked: boolean): void =>
    setTicks((all) => Object.fromEntries([...Object.entries(all).slice(-KEPT_TICKS), [storageKeyOf(lane), isTicked]]));
  return (
    <section aria-label="Ready to land">
      <div class="heading">
        <h3>
          Ready to land <span class="count">{lanes.length}</span>
        </h3>
        {lanes.length > 0 && (
          <button
            type="button"
            class="primary"
            disabled={ticked.length === 0 || isLanding || !ticked.every(({ is_surveyed }) => is_surveyed)}
            onClick={() => onChoose({ lanes: ticked })}
          >
            Land {count(ticked.length, 'lane')}…
          </button>
        )}
      </div>
      {lanes.length === 0 && (
        <Empty title="Nothing to land">
          <p>A lane shows up here once it has finished with changes.</p>
        </Empty>
      )}
      <ul class="plain card list">
        {lanes.map((lane) => (
          <li key={lane.name}>
            <input
              type="checkbox"
              aria-label={`Land ${lane.name}`}
              checked={ticked.includes(lane)}
              onChange={(event) => tick(lane, event.currentTarget.checked)}
            />
            <div class="grow">
              <a class="name" href={laneHref(lane)} data-stop>
                {printableLine(lane.name)}
              </a>
              <p class="hint">{printableLine(firstLine(lane.task).slice(0, 100))}</p>
            </div>
            <div class="facts">
              <Conflicts lane={lane} />
              <PullRequest lane={lane} />
              <Diffstat lane={lane} />
              <Check lane={lane} />
            </div>
          </li>
        ))}
      </ul>
    </section>
  );
}

function SetAside({ lanes, onChoose }: { lanes: LaneView[]; onChoose: Choose }): VNode {
  return (
    <section aria-label="Set aside">
      <div class="heading">
        <h3>
          Set aside <span class="count">{lanes.length}</span>
        </h3>
      </div>
      <ul class="plain card list">
        {lanes.map((lane) => (
          <li key={lane.name}>
            <div class="grow">
              <a class="name" href={laneHref(lane, 'check')} data-stop>
                {printableLine(lane.name)}
              </a>
              <p class="hint">{printable(lane.set_aside ?? '')}</p>
            </div>
            {(lane.agent ?? lane.session_id) && (
              <button type="button" onClick={() => onChoose({ lanes: [lane], fix: true })}>
                Hand back…
              </button>
            )}
          </li>
        ))}
      </ul>
    </section>
  );
}

function RepoLanding({ repo }: { repo: RepoView }): VNode {
  const { root, name, trunk, landings } = repo;
  const lanes = [...useStore((state) => state.lanes).values()].filter((lane) => lane.repo === root);
  const { data: clashes, error } = useQuery('clashes', { repo: root }, { stamp: repo.clashes });
  const [[choice, setChoice], [showsEarlier, setShowsEarlier]] = [useState<Parameters<Choose>[0]>(), useState(false)];
  const placeOf = (lane: LaneView): number => (clashes?.order.indexOf(lane.name) ?? -1) + 1 || lanes.length + 1;
  const ready = lanes.filter(({ group }) => group === 'ready').sort((a, b) => placeOf(a) - placeOf(b));
  const aside = lanes.filter(({ set_aside }) => set_aside);
  return (
    <section class="repo" aria-label={name}>
      <h2>
        {name} <span class="hint">lands on {trunk ?? 'no branch yet'}</span>
      </h2>
      <div class="columns">
        <div class="stack">
          {aside.length > 0 && <SetAside lanes={aside} onChoose={setChoice} />}
          <Ready repo={root} lanes={ready} isLanding={landings[0]?.is_over === false} onChoose={setChoice} />
          <section aria-label="Clashes">
            <div class="heading">
              <h3>Clashes</h3>
              <span class="hint">Solid: they conflict. Dashed: same files, no conflict.</span>
            </div>
            {!clashes || !repo.clashes ? (
              <Pending error={error} text="Trying the lanes against each other…" />
            ) : clashes.pairs.length === 0 ? (
              <Empty title="No clashes">
                <p>No two lanes change the same file, and none conflicts with {trunk}.</p>
              </Empty>
            ) : (
              <ClashPicture repo={root} trunk={trunk ?? 'trunk'} clashes={clashes} />
            )}
            {!!clashes?.left_out && (
              <p class="hint">
                {count(clashes.left_out, 'more pair')} not drawn. <code>hermes conflicts</code> lists all.
              </p>
            )}
          </section>
        </div>
        <section aria-label="The queue">
          <div class="heading">
            <h3>The queue</h3>
          </div>
          <div class="stack">
            {landings.length === 0 && (
              <Empty title="No landing yet">
                <p>
                  Lanes are checked together, and a batch that fails is halved until the cause is found. That shows here
                  as it happens.
                </p>
              </Empty>
            )}
            {landings.slice(0, showsEarlier ? undefined : 1).map((landing) => (
              <QueuePicture key={landing.started_at} repo={root} landing={landing} />
            ))}
          </div>
          {landings.length > 1 && !showsEarlier && (
            <button type="button" class="more" onClick={() => setShowsEarlier(true)}>
              Show earlier landings
            </button>
          )}
        </section>
      </div>
      {choice && <LandDialog {...choice} onClose={() => setChoice(undefined)} />}
    </section>
  );
}

export function LandingScreen({ repos }: { repos: RepoView[] }): VNode {
  return (
    <div class="page scroll">
      <h1 class="unseen">Landing</h1>
      {repos.length === 0 && <NoRepository />}
      {repos.map((repo) => (
        <RepoLanding key={repo.root} repo={repo} />
      ))}
    </div>
  );
}
