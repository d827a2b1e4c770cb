/** A hosted Claude Code or Codex. It is a hosted command that is given a hook, through which it reports to its lane. */
import path from 'node:path';
import { HOOK_FLAGS, readHookCall } from '../agent/external/hooks.js';
import { noUsage } from '../agent/messages.js';
import { exists } from '../base/files.js';
import { shellWord } from '../base/text.js';
import { loadRedactor } from '../extension/secrets.js';
import { mainFolder } from '../git/repository.js';
import { readRecord } from '../lane/read-log.js';
import type { LaneEvent } from '../lane/record.js';
import { activityLine } from '../lane/recorder.js';
import { addEvents } from '../lane/write-log.js';
import type { Environment } from '../process/environment.js';
import { RUN_MARKER } from '../process/leftovers.js';
import { laneFiles } from '../worktree/lane-files.js';
import { openWorkspace, scratchParent, withScratch } from '../worktree/workspace.js';
import { type HostedDriver, type HostOptions, hostedDriver } from './hosted.js';

/**
 * `cli` is our own program. The hook's command is the same for every lane, so that a user who is asked to trust it is
 * asked once: it finds its lane from the tree's variables.
 */
export function hostedAgentDriver(options: HostOptions, agent: keyof typeof HOOK_FLAGS, cli: string): HostedDriver {
  // An agent reads a hook's output as instructions, and its exit code as a veto.
  const hook = `${[process.execPath, cli, '__agent-hook'].map(shellWord).join(' ')} >/dev/null 2>&1 || true`;
  return {
    takesPrompts: false,
    run: (turn) =>
      withScratch(scratchParent(turn.workspace.repo), (scratch) =>
        hostedDriver(options, {
          flags: HOOK_FLAGS[agent](hook, scratch),
          opened: Object.values(laneFiles(turn.workspace.repo, turn.recorder.record.name)).filter(
            (file) => !file.endsWith('.json') && exists(file),
          ),
        }).run(turn),
      ),
  };
}

/** Records one call of the hook, which has `env`. One that outlives its host is ignored. */
export async function recordHookCall(call: Record<string, unknown>, env: Environment): Promise<void> {
  const [report, { HERMES_TREE: name, HERMES_TREE_PATH: tree }] = [readHookCall(call), env];
  if (!report || !name || !tree || name !== path.basename(name)) return;
  const workspace = await openWorkspace({ repo: tree });
  const redact = await loadRedactor(workspace, { dirs: [mainFolder(workspace.repo), tree] });
  const record = await readRecord(workspace.repo, name);
  const tokens = env[RUN_MARKER]?.split(',') ?? [];
  if (!record?.owner || !record.markers?.some((token) => tokens.includes(token))) return;
  const activity = activityLine(report.activity, redact);
  const events: LaneEvent[] = [{ type: 'agent-reported', state: report.state, activity, owner: record.owner }];
  const { session_id: agent_session } = call;
  if (typeof agent_session === 'string' && agent_session !== record.agent_session)
    events.push({ type: 'agent-session-opened', agent_session, agent_totals: noUsage() });
  addEvents(workspace, record, ...events);
}
