import type { TurnResult } from '../agent/agent.js';
import { randomHex } from '../base/files.js';
import { loadEnvFile } from '../config/env-file.js';
import type { SessionContext } from '../conversation/context.js';
import type { Listeners } from '../conversation/conversation.js';
import { fixedModel, fixedSettingsOf, fixSettings, settingsOf } from '../conversation/fixed-settings.js';
import { Runner, settleLostTurns } from '../conversation/runner.js';
import { createSessionAt, folderInOwnTree } from '../conversation/working-folder.js';
import type { LaneSpec } from '../lane/record.js';
import type { LaneRecorder } from '../lane/recorder.js';
import type { OpenTree } from '../lifecycle/open-tree.js';
import { suggestTitle } from '../session/titles.js';
import { cancelTurn, discardUnknownTurn, openTurns } from '../session/turns.js';
import type { Workspace } from '../worktree/workspace.js';

interface Parts {
  context: SessionContext;
  workspace: Workspace;
  spec: LaneSpec;
  lane: OpenTree;
  recorder: LaneRecorder;
  listeners: Listeners;
}

/** The built-in agent in a lane. It carries on with the lane's session, if that is still there. */
export async function builtInDriver({ context, workspace, spec, lane, recorder, listeners }: Parts): Promise<{
  remembers: boolean;
  ask(prompt: string, signal: AbortSignal): Promise<TurnResult>;
  close(): Promise<void>;
}> {
  const { store, settings } = context;
  const { name, session: thread, created_at } = recorder.record;
  // The caller keeps the lane's record, so the seat must not.
  const folder = { ...folderInOwnTree(workspace, lane), own: undefined };
  const earlier = thread === undefined ? undefined : store.tipOf(thread);
  const stored = earlier && fixedSettingsOf(earlier);
  const fixed = { ...fixSettings(context.model, spec.flags), own_tree: { base: lane.tree.base, sparse: spec.sparse } };
  const session = earlier ?? createSessionAt(context, folder, fixed, 'lane', created_at);
  let { model } = context;
  if (earlier && stored) {
    const { apiKey } = model;
    const key = model.provider === earlier.provider && model.baseUrl.startsWith(stored.base_url) ? apiKey : undefined;
    model = fixedModel(earlier, stored, { apiKey: key }, { settings, variables: await loadEnvFile(workspace.home) });
    // To continue a lane is to give up the turn that it died in.
    await settleLostTurns(store, earlier.thread);
    discardUnknownTurn(store, earlier.thread);
    for (const turn of openTurns(store, earlier.thread)) if (turn.key.startsWith('lane-')) cancelTurn(store, turn);
  } else suggestTitle(store, session.id, name, 'model');
  recorder.update({ session: session.thread });
  const runner = new Runner(
    { ...context, model, settings: await settingsOf(fixedSettingsOf(session), workspace.home, settings) },
    session,
    folder,
    listeners,
  );
  recorder.steerInto(runner.conversation.inbox);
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
