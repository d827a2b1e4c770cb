import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { LaneView } from '../../dashboard/protocol.js';
import { Dialog } from '../parts/dialog.js';
import { LandDialog } from '../parts/land-dialog.js';
import { isAtWork } from '../parts/lane-facts.js';
import { act, call, type Result } from '../state/connection.js';
import { useStore } from '../state/store.js';

type Confirmed = 'land' | 'handBack' | 'publish' | 'dismiss' | 'undo' | 'redo';

const idOf = ({ repo, name, version }: LaneView): Pick<LaneView, 'repo' | 'name' | 'version'> => ({
  repo,
  name,
  version,
});

function Confirmation({ what, lane, onClose }: { what: Confirmed; lane: LaneView; onClose(): void }): VNode {
  if (what === 'land' || what === 'handBack')
    return <LandDialog lanes={[lane]} fix={what === 'handBack'} onClose={onClose} />;
  const run = (): Promise<void> => call(what, idOf(lane));
  if (what === 'undo' || what === 'redo')
    return (
      <Dialog
        title={what === 'undo' ? `Undo in ${lane.name}` : 'Take the last undo back'}
        submit={{ label: what === 'undo' ? 'Undo' : 'Redo', run }}
        onClose={onClose}
      >
        <p>
          Its files and commits go back to how they were before{' '}
          {what === 'undo' ? 'its last turn or sync' : 'that undo'}. So does whatever you have changed by hand since.
          Redo brings all of it back, also after later turns.
        </p>
      </Dialog>
    );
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

export function LaneActions({ lane, details }: { lane: LaneView; details?: Result<'lane'> }): VNode {
  const [asked, setAsked] = useState<{ what: Confirmed; lane: LaneView }>();
  const [pressed, setPressed] = useState<string>();
  const hasJob = useStore(({ jobs }) =>
    jobs.some(
      ({ state, kind, repo, lanes }) =>
        state === 'running' && kind !== 'start' && repo === lane.repo && lanes.includes(lane.name),
    ),
  );
  const isHeld = hasJob || !lane.is_surveyed;
  const button = (method: 'stop' | 'sync' | 'syncAndFix' | 'check', label: string, title: string): VNode => {
    const onClick = (): void => {
      setPressed(method);
      void act(method, idOf(lane)).then(() => setPressed(undefined));
    };
    return (
      <button
        type="button"
        title={title}
        aria-busy={pressed === method}
        disabled={pressed !== undefined || (isHeld && method !== 'stop')}
        onClick={onClick}
      >
        {label}
      </button>
    );
  };
  const confirming = (what: Confirmed, label: string, isMain = false): VNode => (
    <button type="button" class={isMain ? 'primary' : ''} disabled={isHeld} onClick={() => setAsked({ what, lane })}>
      {label}
    </button>
  );
  const { head, path, diffstat, pull_request, group, set_aside, attempt_of, agent, next } = lane;
  const hasWork = head !== null && !!diffstat?.files && !attempt_of && (lane.state !== 'landed' || group !== 'done');
  return (
    <div class="buttons">
      {isAtWork(lane) ? (
        button('stop', 'Stop', 'Stop it, keep its work, and take back the follow-ups that wait')
      ) : (
        <>
          {(group !== 'done' || path) && confirming('dismiss', 'Put away…')}
          {details?.undoes && details.undoes !== 'undo' && confirming('undo', 'Undo…')}
          {details?.has_undone && confirming('redo', 'Redo…')}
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
