import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { firstFew, printable, printableLine } from '../../base/text.js';
import { FileDiffs } from '../diff/file-diff.js';
import { ago } from '../parts/lane-facts.js';
import { Pending } from '../parts/states.js';
import { act } from '../state/connection.js';
import { hrefOf } from '../state/route.js';
import { useQuery } from '../state/use-query.js';

export function RestoreButton({
  repo,
  saved: { ref, name },
}: {
  repo: string;
  saved: { ref: string; name: string };
}): VNode {
  const [isBusy, setBusy] = useState(false);
  const restore = (): void => {
    setBusy(true);
    void act('restore', { repo, ref, name }).then(() => setBusy(false));
  };
  return (
    <button type="button" aria-label={`Restore ${name}`} aria-busy={isBusy} disabled={isBusy} onClick={restore}>
      Restore
    </button>
  );
}

export function ArchiveView({ repo, archiveRef }: { repo: string; archiveRef: string }): VNode {
  const { data: archive, error } = useQuery('archive', { repo, ref: archiveRef });
  const name = archiveRef.split('/').at(-1) ?? '';
  return (
    <div class="page scroll">
      <div class="heading">
        <h1>
          <a href={hrefOf('disk')}>Disk</a> / {printableLine(name)}
        </h1>
        <RestoreButton repo={repo} saved={{ ref: archiveRef, name }} />
      </div>
      {!archive && <Pending error={error} />}
      {archive && (
        <div class="stack">
          <div>
            <p class="hint">
              Archived {ago(archive.created * 1000)}: {printable(archive.meta.reason ?? '')}
            </p>
            {archive.ignored.length > 0 && (
              <p class="hint">It also holds these files, outside git: {printable(firstFew(archive.ignored, 12))}</p>
            )}
          </div>
          <ul class="plain card list" aria-label="Commits">
            {archive.commits.map(({ sha, subject }) => (
              <li key={sha}>
                <span class="name hint">{sha.slice(0, 7)}</span>
                {printableLine(subject)}
              </li>
            ))}
          </ul>
          <FileDiffs files={archive.diff} />
        </div>
      )}
    </div>
  );
}
