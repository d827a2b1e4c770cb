/** Sends a one-shot run to the gateway, when that already has its session open. */
import { randomHex } from '../base/files.js';
import { fixedSettingsOf } from '../conversation/fixed-settings.js';
import type { OpenSession } from '../conversation/open-session.js';
import { gitDirOf, openRepository } from '../git/repository.js';
import type { LaneResult } from '../lifecycle/leave.js';
import { summarizeWork } from '../lifecycle/work-summary.js';
import { type TaskOptions, type TaskResult, workHere } from '../task/task.js';
import { connectToGateway, GatewayLost } from './client.js';
import { RemoteSession } from './remote-session.js';

/** One prompt for a stored session. If there is no gateway, or it goes away, this process sees the prompt through. */
export async function workInGateway(open: OpenSession, options: TaskOptions, version: string): Promise<TaskResult> {
  const key = randomHex(24);
  const client = await connectToGateway(open.home, version);
  try {
    if (client) {
      const remote = await RemoteSession.attach(client, open, options);
      const outcome = await remote.ask(options.prompt, key, options.signal);
      return { ...outcome, ...((await remote.detach().catch(() => null)) ?? (await stillOpen(open))) };
    }
  } catch (error) {
    if (!(error instanceof GatewayLost) && !client?.stopping) throw error;
  } finally {
    client?.close();
  }
  return workHere(open, options, (ask) => ask(options.prompt, key));
}

/** The result for a session that others still use, so that nothing was cleaned up. */
async function stillOpen({ session }: OpenSession): Promise<LaneResult> {
  const base = fixedSettingsOf(session)?.own_tree?.base ?? null;
  const place = { tree: base && session.tree, path: base && session.dir, base, cleanup: null };
  try {
    const tree = { adminDir: gitDirOf(session.dir) ?? '', path: session.dir };
    return { ...place, ...(await summarizeWork(await openRepository(session.dir), tree, base?.commit ?? null)) };
  } catch {
    return { ...place, branch: session.branch, head: null, changed_files: [], commits: [] };
  }
}
