import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { count, DAY_MS, duration, MB, printable, printableLine, size } from '../../base/text.js';
import type { RepoView } from '../../dashboard/protocol.js';
import type { TreeListing } from '../../sweep/list.js';
import { ago } from '../parts/lane-facts.js';
import { Empty, NoRepository, Pending, Problem } from '../parts/states.js';
import { hrefOf, laneHref } from '../state/route.js';
import { keyOf, useStore } from '../state/store.js';
import { useQuery } from '../state/use-query.js';
import { ArchiveView, RestoreButton } from './archive-view.js';
import { PruneDialog } from './prune-dialog.js';

const VERDICTS: Record<TreeListing['verdict'], [text: string, tone: string]> = {
  keep: ['keep', ''],
  reap: ['remove', 'good'],
  'reap-keep-branch': ['remove, keep branch', 'good'],
  'reap-archive': ['archive, remove', 'warn'],
};

function Trees({ repo, trees }: { repo: string; trees: readonly TreeListing[] }): VNode {
  const lanes = useStore((state) => state.lanes);
  const ordered = trees.toSorted((a, b) => (b.size_mb ?? 0) - (a.size_mb ?? 0));
  const largest = ordered[0]?.size_mb || 1;
  return (
    <div class="card">
      <table class="trees">
        <thead>
          <tr>
            <th>Tree</th>
            <th>Size</th>
            <th>Idle</th>
            <th>Verdict</th>
            <th>Reason</th>
          </tr>
        </thead>
        <tbody>
          {ordered.map(({ name, path, size_mb, age_days, verdict, reason }) => (
            <tr key={path}>
              <td class="name" title={path}>
                {lanes.has(keyOf({ repo, name })) ? (
                  <a href={laneHref({ repo, name })} data-stop>
                    {printableLine(name)}
                  </a>
                ) : (
                  printableLine(name)
                )}
              </td>
              <td>
                <span class="size">
                  <span>{size_mb === null ? 'unknown' : size(size_mb * MB)}</span>
                  <span class="bar">
                    <span style={{ width: `${(100 * (size_mb ?? 0)) / largest}%` }} />
                  </span>
                </span>
              </td>
              <td>{duration(age_days * DAY_MS)}</td>
              <td>
                <span class={`tag ${VERDICTS[verdict][1]}`}>{VERDICTS[verdict][0]}</span>
              </td>
              <td class="hint">{printable(reason)}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

function RepoDisk({ repo: { root, name } }: { repo: RepoView }): VNode {
  const [[isPruning, setPruning], [round, setRound]] = [useState(false), useState(0)];
  // To measure every tree is costly, so it is done again only when trees come or go.
  const paths = useStore(({ lanes }) =>
    [...lanes.values()]
      .map((lane) => (lane.repo === root ? lane.path : ''))
      .filter(Boolean)
      .sort()
      .join(),
  );
  const wanted = `${round} ${paths}`;
  const { data: disk, error, stamp } = useQuery('disk', { repo: root }, { stamp: wanted });
  const total = disk?.trees.reduce((sum, { size_mb }) => sum + (size_mb ?? 0), 0) ?? 0;
  const onPruned = (): void => {
    setPruning(false);
    setRound(round + 1);
  };
  return (
    <section class="repo" aria-label={name}>
      <div class="heading">
        <h2>
          {name}{' '}
          {disk && (
            <span class="hint">
              {count(disk.trees.length, 'tree')}, {size(total * MB)}
              {disk.shared_mb > 0 && `, and ${size(disk.shared_mb * MB)} of shared dependencies`}
            </span>
          )}
        </h2>
        <div class="buttons">
          <button type="button" aria-busy={!error && stamp !== wanted} onClick={() => setRound(round + 1)}>
            Measure again
          </button>
          <button type="button" class="primary" onClick={() => setPruning(true)}>
            Prune…
          </button>
        </div>
      </div>
      {disk ? <Problem text={error} /> : <Pending error={error} text="Measuring the trees…" />}
      {disk && (
        <div class="stack">
          {disk.trees.length > 0 ? (
            <Trees repo={root} trees={disk.trees} />
          ) : (
            <Empty title="No trees">
              <p>Each task gets one. Start one with New task.</p>
            </Empty>
          )}
          <div class="columns">
            <section aria-label="Archives">
              <div class="heading">
                <h3>
                  Archives <span class="count">{disk.archives.length}</span>
                </h3>
              </div>
              {disk.archives.length === 0 && (
                <Empty title="No archives">
                  <p>When a tree with unsaved work is removed, its archive shows up here.</p>
                </Empty>
              )}
              <ul class="plain card list">
                {disk.archives.map((archive) => (
                  <li key={archive.ref}>
                    <div class="grow">
                      <a class="name" href={hrefOf('disk', { repo: root, archive: archive.ref })} data-stop>
                        {printableLine(archive.name)}
                      </a>
                      <p class="hint">
                        {ago(archive.created * 1000)}: {printable(archive.meta.reason ?? '')}
                      </p>
                    </div>
                    <RestoreButton repo={root} saved={archive} />
                  </li>
                ))}
              </ul>
            </section>
            <section aria-label="Recently removed">
              <div class="heading">
                <h3>
                  Recently removed <span class="count">{disk.removals.length}</span>
                </h3>
              </div>
              {disk.removals.length === 0 && (
                <Empty title="Nothing has been removed">
                  <p>A tree or branch that needed no archive can be restored from here for 30 days.</p>
                </Empty>
              )}
              <ul class="plain card list">
                {disk.removals.map(({ ref = '', name: removed, at, reason }) => (
                  <li key={ref}>
                    <div class="grow">
                      <span class="name">{printableLine(removed)}</span>
                      <p class="hint">
                        {ago(at)}: {printable(reason)}
                      </p>
                    </div>
                    <RestoreButton repo={root} saved={{ ref, name: removed }} />
                  </li>
                ))}
              </ul>
            </section>
          </div>
        </div>
      )}
      {isPruning && <PruneDialog repo={root} onClose={onPruned} />}
    </section>
  );
}

export function DiskScreen({
  repos,
  repo,
  archive,
}: {
  repos: RepoView[];
  repo: string;
  archive: string | null;
}): VNode {
  if (archive) return <ArchiveView repo={repo} archiveRef={archive} />;
  return (
    <div class="page scroll">
      <h1 class="unseen">Disk</h1>
      {repos.length === 0 && <NoRepository />}
      {repos.map((one) => (
        <RepoDisk key={one.root} repo={one} />
      ))}
    </div>
  );
}
