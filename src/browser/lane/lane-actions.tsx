import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { LaneView } from '../../dashboard/protocol.js';
import { Dialog } from '../parts/dialog.js';
import { LandDialog } from '../parts/land-dialog.js';
import { isAtWork } from '../parts/lane-facts.js';
import { act, call } from '../state/connection.js';
import { useStore } from '../state/store.js';

type Confirmed = 'land' | 'handBack' | 'publish' | 'dismiss';

const idOf = ({ repo, name, version }: LaneView): Pick<LaneView, 'repo' | 'name' | 'version'> => ({
  repo,
  name,
  version,
});

function Confirmation({ what, lane, onClose }: { what: Confirmed; lane: LaneView; onClose(): void }): VNode {
  if (what === 'land' || what === 'handBack')
    return <LandDialog lanes={[lane]} fix={what === 'handBack'} onClose={onClose} />;
  const run = (): Promise<void> => call(what, idOf(lane));
  if (what === 'dismiss')
    return (
      <Dialog title={`Put ${lane.name} away`} submit={{ label: 'Put away', run }} onClose={onClose}>
        <p>
          It moves to Done, and its tree is removed. Whatever is unsaved is archived first, and the Disk screen can
          restore it.
        </p>
      </Dialog>
    );
  return (
    <Dialog
      title={lane.pull_request ? `Update #${lane.pull_request.number}` : 'Open a pull request'}
      submit={{ label: 'Push', run }}
      onClose={onClose}
    >
      <p>The work of {lane.name} is committed, checked, and pushed to the remote.</p>
    </Dialog>
  );
}

/** `undoes` is what the lane's last checkpoint came before. */
export function LaneActions({ lane, undoes }: { lane: LaneView; undoes?: string | null }): VNode {
  const [asked, setAsked] = useState<{ what: Confirmed; lane: LaneView }>();
  const [pressed, setPressed] = useState<string>();
  const hasJob = useStore(({ jobs }) =>
    jobs.some(
      ({ state, kind, repo, lanes }) =>
        state === 'running' && kind !== 'start' && repo === lane.repo && lanes.includes(lane.name),
    ),
  );
  const button = (method: 'stop' | 'undo' | 'sync' | 'syncAndFix' | 'check', label: string, title: string): VNode => {
    const onClick = (): void => {
      setPressed(method);
      void act(method, idOf(lane)).then(() => setPressed(undefined));
    };
    return (
      <button
        type="button"
        title={title}
        aria-busy={pressed === method}
        disabled={pressed !== undefined || (hasJob && method !== 'stop')}
        onClick={onClick}
      >
        {label}
      </button>
    );
  };
  const confirming = (what: Confirmed, label: string, isMain = false): VNode => (
    <button type="button" class={isMain ? 'primary' : ''} disabled={hasJob} onClick={() => setAsked({ what, lane })}>
      {label}
    </button>
  );
  const { head, path, diffstat, pull_request, group, set_aside, attempt_of, agent, next } = lane;
  const hasWork = head !== null && !!diffstat?.files && !attempt_of && (lane.state !== 'landed' || group !== 'done');
  return (
    <div class="buttons">
      {isAtWork(lane) ? (
        button('stop', 'Stop', 'Stop it, and keep its work')
      ) : (
        <>
          {(group !== 'done' || path) && confirming('dismiss', 'Put away…')}
          {undoes && button('undo', undoes === 'undo' ? 'Redo' : 'Undo', `Go back to before the last ${undoes}`)}
          {path && button('sync', 'Sync', 'Bring trunk in')}
          {next?.startsWith('hermes sync') &&
            button('syncAndFix', 'Sync and fix', 'Bring trunk in, and have the agent resolve the conflict')}
          {head && button('check', 'Check', 'Run its check now')}
          {hasWork && confirming('publish', pull_request ? 'Push…' : 'Pull request…')}
          {hasWork && confirming('land', 'Land…', !set_aside && !pull_request)}
          {hasWork && set_aside && (agent ?? lane.session_id) && confirming('handBack', 'Hand back…', true)}
        </>
      )}
      {asked && <Confirmation {...asked} onClose={() => setAsked(undefined)} />}
    </div>
  );
}
