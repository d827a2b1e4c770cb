import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { printable, printableLine } from '../../base/text.js';
import type { LaneView } from '../../dashboard/protocol.js';
import { storageKeyOf } from '../diff/review.js';
import { Composer } from '../parts/composer.js';
import { Conversation } from '../parts/conversation.js';
import { type Entry, withEvents } from '../parts/entries.js';
import { Icon } from '../parts/icon.js';
import { Check, Conflicts, Cost, Diffstat, firstLine, isAtWork, PullRequest, State } from '../parts/lane-facts.js';
import { LaneQuestion } from '../parts/question.js';
import { Empty } from '../parts/states.js';
import { act, call, follow } from '../state/connection.js';
import { hrefOf, laneHref } from '../state/route.js';
import { keyOf, useStore } from '../state/store.js';
import { useMedia } from '../state/use-media.js';
import { useQuery } from '../state/use-query.js';
import { Attempts } from './attempts.js';
import { Changes } from './changes.js';
import { CheckOutput } from './check-output.js';
import { LaneActions } from './lane-actions.js';

const PORTS_EVERY_MS = 3000;

function useEntries({ repo, name, tree, created_at }: LaneView): Entry[] {
  const [[entries, setEntries], epoch] = [useState<Entry[]>([]), useStore((state) => state.epoch)];
  useEffect(() => {
    let known: Entry[] | undefined;
    return follow(repo, name, (events) => {
      const isCut = !known && events[0] && events[0].type !== 'began';
      known = withEvents(
        known ?? (isCut ? [{ kind: 'note', text: 'The start is left out. hermes logs prints it all.' }] : []),
        events,
      );
      setEntries(known);
    });
  }, [repo, name, tree, created_at, epoch]);
  return entries;
}

function Talk({ lane, entries }: { lane: LaneView; entries: readonly Entry[] }): VNode {
  const { repo, name, version, activity } = lane;
  const waiting = useStore(({ jobs }) => jobs).filter(
    (job) => job.state === 'running' && job.text && job.repo === repo && job.lanes.includes(name),
  );
  const last = entries.at(-1);
  const showsProgress = (last?.kind === 'step' && last.state === 'running') || (last?.kind === 'agent' && last.isDraft);
  const hint = isAtWork(lane) ? 'It is sent once this turn has ended.' : 'Its work is then committed and checked.';
  return (
    <div class="pane talk">
      <Conversation entries={entries}>
        {entries.length === 0 && (
          <Empty title="Nothing has been said here">
            <p>{lane.kind ? 'Its conversation shows up as it happens.' : 'Give this tree a task below.'}</p>
          </Empty>
        )}
        <LaneQuestion lane={lane} />
        {isAtWork(lane) && lane.state !== 'waiting-for-approval' && !showsProgress && (
          <p class="doing">
            <span class="dot busy" />
            {printableLine(activity ?? lane.state)}
          </p>
        )}
        {waiting.map(({ id, text }) => (
          <div key={id} class="waiting">
            <p>
              <span class="hint">Waiting: </span>
              {printable(text ?? '')}
            </p>
            <button type="button" onClick={() => act('interruptJob', { job: id })}>
              Withdraw
            </button>
          </div>
        ))}
      </Conversation>
      <Composer
        id={storageKeyOf(lane)}
        label="Send a follow-up"
        hint={hint}
        send={(text) => call('send', { repo, name, version, text })}
      />
    </div>
  );
}

const DevServer = ({ port }: { port: number }): VNode => (
  <a class="tag good" href={`http://localhost:${port}/`} target="_blank" rel="noreferrer" title="Its dev server">
    localhost:{port}
    <Icon name="out" />
  </a>
);

function Lane({ lane, tab: wanted }: { lane: LaneView; tab: string | null }): VNode {
  const { repo, name, task, attempt_of, behind, set_aside, activity, group, question } = lane;
  const [entries, all, isWide] = [useEntries(lane), useStore(({ lanes }) => lanes), useMedia('(min-width: 1000px)')];
  const { data: details } = useQuery(
    'lane',
    { repo, name },
    { stamp: `${lane.version} ${lane.state} ${set_aside}`, everyMs: PORTS_EVERY_MS },
  );
  const attempts = [...all.values()]
    .filter((one) => one.repo === repo && one.attempt_of === name)
    .sort((a, b) => a.name.localeCompare(b.name, 'en', { numeric: true }));
  const tabs = [...(isWide ? [] : ['conversation']), 'changes', 'check', ...(attempts.length > 0 ? ['attempts'] : [])];
  const isUnranked = attempts.length > 0 && lane.tree === name;
  const tab = tabs.find((one) => one === wanted) ?? (isUnranked ? 'attempts' : tabs[0]);
  const reason = set_aside ?? (group === 'you' && !question ? activity : null);
  return (
    <div class="lane">
      <div class="lane-head">
        <div class="about">
          <h1 title={task ?? undefined}>{printableLine(firstLine(task).slice(0, 300) || name)}</h1>
          <div class="facts">
            <State lane={lane} />
            <span class="name" title={lane.path ?? undefined}>
              {printableLine(name)}
            </span>
            {attempt_of && <a href={laneHref({ repo, name: attempt_of }, 'attempts')}>All attempts</a>}
            <Diffstat lane={lane} />
            <Check lane={lane} />
            <Cost lane={lane} />
            {!!behind && <span>{behind} behind trunk</span>}
            <Conflicts lane={lane} />
            <PullRequest lane={lane} />
            {details?.listening.map((port) => (
              <DevServer key={port} port={port} />
            ))}
          </div>
        </div>
        <LaneActions lane={lane} details={details} />
      </div>
      {reason && <p class="reason">{printable(reason).replace(/^./, (first) => first.toUpperCase())}</p>}
      {details?.archive && (
        <p class="reason">
          Its tree was removed. What was not committed is in an archive, and is not shown or landed.{' '}
          <button type="button" onClick={() => act('restore', { repo, name, ref: details.archive ?? '' })}>
            Restore
          </button>
        </p>
      )}
      <div class="panes">
        {isWide && tab !== 'attempts' && <Talk lane={lane} entries={entries} />}
        <div class="pane">
          <nav class="tabs" aria-label="Parts of the lane">
            {tabs.map((one) => (
              <a key={one} href={laneHref(lane, one)} aria-current={one === tab ? 'page' : undefined}>
                {one.replace(/^./, (first) => first.toUpperCase())}
              </a>
            ))}
          </nav>
          {tab === 'conversation' && <Talk lane={lane} entries={entries} />}
          {tab === 'changes' && <Changes lane={lane} turns={details?.turns ?? 0} />}
          {tab === 'check' && (
            <CheckOutput
              own={details?.check}
              landing={details?.landing_check}
              entries={lane.state === 'checking' ? entries : []}
            />
          )}
          {tab === 'attempts' && <Attempts lane={lane} attempts={attempts} />}
        </div>
      </div>
    </div>
  );
}

export function LaneScreen({ repo, name, tab }: { repo: string; name: string; tab: string | null }): VNode {
  const lane = useStore(({ lanes }) => lanes.get(keyOf({ repo, name })));
  if (lane) return <Lane key={lane.created_at} lane={lane} tab={tab} />;
  return (
    <div class="page scroll">
      <h1 class="unseen">{name}</h1>
      <Empty title={`There is no lane ${printableLine(name)}`}>
        <p>
          See <a href={hrefOf('lanes')}>the lanes</a>. If its tree was removed,{' '}
          <a href={hrefOf('disk')}>the Disk screen</a> can restore it.
        </p>
      </Empty>
    </div>
  );
}
