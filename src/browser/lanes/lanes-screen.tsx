import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { LaneGroup, LaneView, RepoView } from '../../dashboard/protocol.js';
import { Empty, NoRepository, Problem } from '../parts/states.js';
import { hrefOf } from '../state/route.js';
import { keyOf, useStore } from '../state/store.js';
import { LaneRow } from './lane-row.js';

const GROUPS: Record<LaneGroup, string> = {
  you: 'Needs you',
  working: 'Working',
  ready: 'Ready to land',
  done: 'Done',
};
const SHOWN_DONE = 20;

function matches({ name, task, activity, branch, agent, state, repo }: LaneView, words: readonly string[]): boolean {
  const text = [name, task, activity, branch, agent, state, repo.split('/').at(-1)].join('\n').toLowerCase();
  return words.every((word) => text.includes(word));
}

function Group({ group, lanes, repos }: { group: LaneGroup; lanes: LaneView[]; repos: RepoView[] }): VNode {
  const [showsAll, setShowsAll] = useState(group !== 'done');
  const ordered = group === 'done' ? lanes.toSorted((a, b) => (b.ended_at ?? 0) - (a.ended_at ?? 0)) : lanes;
  const shown = showsAll ? ordered : ordered.slice(0, SHOWN_DONE);
  const nameOf = (root: string): string | undefined =>
    repos.length > 1 ? repos.find((repo) => repo.root === root)?.name : undefined;
  return (
    <section class="group" aria-label={GROUPS[group]}>
      <div class="heading">
        <h2>
          {GROUPS[group]} <span class="count">{lanes.length}</span>
        </h2>
        {group === 'ready' && <a href={hrefOf('landing')}>Land them…</a>}
      </div>
      <ul class="plain card">
        {shown.map((lane) => (
          <LaneRow key={keyOf(lane)} lane={lane} repoName={nameOf(lane.repo)} />
        ))}
      </ul>
      {shown.length < lanes.length && (
        <button type="button" class="more" onClick={() => setShowsAll(true)}>
          Show all {lanes.length}
        </button>
      )}
    </section>
  );
}

export function LanesScreen({ repos, onStart }: { repos: RepoView[]; onStart(): void }): VNode {
  const [all, problem] = [useStore(({ lanes }) => lanes), useStore(({ problem }) => problem)];
  const [[query, setQuery], [only, setOnly]] = [useState(''), useState<LaneGroup>()];
  // An attempt is seen through its lane, unless it has a question.
  const listed = [...all.values()].filter(
    (lane) => repos.some(({ root }) => root === lane.repo) && (!lane.attempt_of || lane.group === 'you'),
  );
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  const found = listed.filter((lane) => matches(lane, words));
  const groups = (Object.keys(GROUPS) as LaneGroup[]).map((group) => ({
    group,
    lanes: found.filter((lane) => lane.group === group),
  }));
  const shown = groups.filter(({ group, lanes }) => lanes.length > 0 && (only ?? group) === group);
  return (
    <div class="page scroll">
      <h1 class="unseen">Lanes</h1>
      <Problem text={problem} />
      {repos.map(({ root, name, problems }) => (
        <Problem key={root} text={problems[0] && `${name}: ${problems.slice(0, 3).join('\n')}`} />
      ))}
      {repos.length === 0 && <NoRepository />}
      {repos.length > 0 && listed.length === 0 && (
        <Empty title="No lanes yet">
          <p>
            A lane is one task, in a git worktree of its own. Those that you start with <code>hermes run</code> or{' '}
            <code>hermes -w</code> show up here too.
          </p>
          <button type="button" class="primary" onClick={onStart}>
            Start a task
          </button>
        </Empty>
      )}
      {listed.length > 0 && (
        <div class="toolbar">
          <fieldset class="segments" aria-label="Filter">
            <button type="button" aria-pressed={!only} onClick={() => setOnly(undefined)}>
              All
            </button>
            {groups.map(({ group, lanes }) => (
              <button key={group} type="button" aria-pressed={only === group} onClick={() => setOnly(group)}>
                {GROUPS[group]} <span class="count">{lanes.length}</span>
              </button>
            ))}
          </fieldset>
          <input
            type="search"
            aria-label="Search lanes"
            placeholder="Search lanes"
            data-key="/"
            value={query}
            onInput={(event) => setQuery(event.currentTarget.value)}
          />
        </div>
      )}
      {shown.map(({ group, lanes }) => (
        <Group key={group} group={group} lanes={lanes} repos={repos} />
      ))}
      {listed.length > 0 && shown.length === 0 && (
        <Empty title="No lane matches">
          <p>Clear the search, or choose All.</p>
        </Empty>
      )}
    </div>
  );
}
