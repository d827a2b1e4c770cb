/** The built-in agent in a lane of a run. It carries on with the lane's session, if that is still there. */
import type { TurnResult } from '../agent/options.js';
import type { Approve, AskUser } from '../agent/tools/tool.js';
import { randomHex } from '../base/files.js';
import { loadEnvFile } from '../config/env-file.js';
import type { SessionContext } from '../conversation/context.js';
import { fixedModel, fixedSettingsOf, fixSettings, settingsOf } from '../conversation/fixed-settings.js';
import { Runner, settleLostTurns } from '../conversation/runner.js';
import { createSessionAt, folderInOwnTree } from '../conversation/working-folder.js';
import type { Driver, Turn } from '../lane/driver.js';
import { approveInLane, askInLane } from '../lane/questions.js';
import type { LaneSpec } from '../lane/record.js';
import { suggestTitle } from '../session/titles.js';
import { cancelTurn, discardUnknownTurn, openTurns } from '../session/turns.js';

type Shared = Omit<SessionContext, 'warn'>;

interface Asking {
  approve?: Approve;
  ask?: AskUser;
}

export function builtInDriver(shared: Shared, spec: LaneSpec, asking: Asking): Driver<TurnResult> {
  let runner: Runner | undefined;
  return {
    takesPrompts: true,
    async run(turn) {
      runner ??= await openRunner(shared, spec, turn, asking);
      const { conversation } = runner;
      const remembers = shared.store.lastMessageId(conversation.session.id) > 0;
      // Nothing of the agent's may still be writing when its work is committed and checked.
      return runner
        .ask(turn.prompt(remembers), `lane-${randomHex(12)}`, turn.signal)
        .finally(() => conversation.stopServers());
    },
    close: async () => runner?.conversation.close(),
  };
}

async function openRunner(shared: Shared, spec: LaneSpec, turn: Turn, { approve, ask }: Asking): Promise<Runner> {
  const { workspace, open, recorder, onEvent } = turn;
  const context = { ...shared, warn: (message: string) => workspace.tell('warning', message) };
  const { store, settings } = context;
  const { name, session: thread, created_at } = recorder.record;
  // Its turns are part of this lane, and so no lanes of their own.
  const folder = { ...folderInOwnTree(workspace, open), lane: undefined };
  // Its session may have moved on to another tree.
  const earlier = [thread === undefined ? undefined : store.tipOf(thread)].find((one) => one?.tree === open.tree.name);
  const stored = earlier && fixedSettingsOf(earlier);
  const fixed = { ...fixSettings(context.model, spec.flags), own_tree: { base: open.tree.base, sparse: spec.sparse } };
  const session = earlier ?? createSessionAt(context, folder, fixed, 'lane', created_at);
  let { model } = context;
  if (earlier && stored) {
    const { apiKey } = model;
    const key = model.provider === earlier.provider && model.baseUrl.startsWith(stored.base_url) ? apiKey : undefined;
    model = fixedModel(earlier, stored, { apiKey: key }, { settings, variables: await loadEnvFile(workspace.home) });
    // To continue a lane is to give up the turn that it died in.
    await settleLostTurns(store, earlier.thread);
    discardUnknownTurn(store, earlier.thread);
    for (const one of openTurns(store, earlier.thread)) if (one.key.startsWith('lane-')) cancelTurn(store, one);
  } else suggestTitle(store, session.id, name, 'model');
  const runner = new Runner(
    { ...context, model, settings: await settingsOf(fixedSettingsOf(session), workspace.home, settings) },
    session,
    folder,
    {
      onEvent,
      onDelta: (delta) => recorder.onDelta(delta),
      approve: approve && approveInLane(recorder, approve),
      ask: ask && askInLane(recorder, ask),
    },
  );
  recorder.openSession(session.thread, runner.conversation.inbox);
  return runner;
}
