import type { TurnResult } from '../../agent/agent.js';
import { randomHex } from '../../base/files.js';
import { loadEnvFile } from '../../config/env-file.js';
import { suggestTitle } from '../../session/titles.js';
import { cancelTurn, discardUnknownTurn, openTurns } from '../../session/turns.js';
import type { Workspace } from '../../worktree/workspace.js';
import type { LaneSpec } from '../board/record.js';
import type { Tracker } from '../board/tracker.js';
import type { Cast } from '../cast.js';
import type { Listeners } from '../conversation.js';
import { freeze, frozenModel, frozenOf, settingsOf } from '../frozen.js';
import type { Lane } from '../lane.js';
import { Runner, settleLostTurns } from '../runner.js';
import { createSessionAt, seatInOwnTree } from '../seat.js';

interface Parts {
  cast: Cast;
  workspace: Workspace;
  spec: LaneSpec;
  lane: Lane;
  tracker: Tracker;
  listeners: Listeners;
}

/** The built-in agent in a lane. It carries on with the lane's session, if that is still there. */
export async function builtInWorker({ cast, workspace, spec, lane, tracker, listeners }: Parts): Promise<{
  remembers: boolean;
  ask(prompt: string, signal: AbortSignal): Promise<TurnResult>;
  close(): Promise<void>;
}> {
  const { store, settings } = cast;
  const { name, session: thread, created_at } = tracker.record;
  // The caller keeps the lane's record, so the seat must not.
  const seat = { ...seatInOwnTree(workspace, lane), own: undefined };
  const earlier = thread === undefined ? undefined : store.tipOf(thread);
  const fixed = earlier && frozenOf(earlier);
  const frozen = { ...freeze(cast.model, spec.flags), own_tree: { base: lane.tree.base, sparse: spec.sparse } };
  const session = earlier ?? createSessionAt(cast, seat, frozen, 'lane', created_at);
  let { model } = cast;
  if (earlier && fixed) {
    const { apiKey } = model;
    const key = model.provider === earlier.provider && model.baseUrl.startsWith(fixed.base_url) ? apiKey : undefined;
    model = frozenModel(earlier, fixed, { apiKey: key }, { settings, variables: await loadEnvFile(workspace.home) });
    // To continue a lane is to give up the turn that it died in.
    await settleLostTurns(store, earlier.thread);
    discardUnknownTurn(store, earlier.thread);
    for (const turn of openTurns(store, earlier.thread)) if (turn.key.startsWith('lane-')) cancelTurn(store, turn);
  } else suggestTitle(store, session.id, name, 'model');
  tracker.update({ session: session.thread });
  const runner = new Runner(
    { ...cast, model, settings: await settingsOf(frozenOf(session), workspace.home, settings) },
    session,
    seat,
    listeners,
  );
  tracker.steerInto(runner.conversation.inbox);
  return {
    get remembers() {
      return store.lastMessageId(runner.conversation.session.id) > 0;
    },
    // Nothing of the agent's may still be writing when its work is committed and checked.
    ask: (prompt, signal) =>
      runner.ask(prompt, `lane-${randomHex(12)}`, signal).finally(() => runner.conversation.stopServers()),
    close: () => runner.conversation.close(),
  };
}
