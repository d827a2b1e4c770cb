/** A repository's `setup`, `teardown` and `check` commands. They come with the code, so each text needs the user's approval. */

import path from 'node:path';
import { HermesError } from '../base/errors.js';
import { exists, writeAtomically } from '../base/files.js';
import { createHash } from '../base/hash.js';
import { MINUTE_MS } from '../base/text.js';
import { privateFolder } from '../config/home.js';
import { loadRepoSettings } from '../config/settings.js';
import type { Registration } from '../git/registrations.js';
import { bareShell, describeEnd, type Shell } from '../process/shell.js';
import { inheritedIn, treeEnvironment } from './environment.js';
import type { HookRequest, Workspace } from './workspace.js';

export const TIMEOUT_MINUTES = { setup: 30, teardown: 5, check: 60 };

function approvalFile({ home, repo }: Workspace, { kind, commands }: HookRequest): string {
  const digest = createHash('sha256').update(JSON.stringify([repo.root, kind, commands]));
  return path.join(home.dir, 'approved_commands', `${digest.digest('hex')}.json`);
}

export function isApproved(workspace: Workspace, request: HookRequest): boolean {
  return exists(approvalFile(workspace, request));
}

export function rememberApproval(workspace: Workspace, request: HookRequest): void {
  const file = approvalFile(workspace, request);
  privateFolder(path.dirname(file));
  writeAtomically(file, `${JSON.stringify({ version: 1, repo: workspace.repo.root, ...request }, null, 2)}\n`);
}

/**
 * The main checkout's commands. Where that has no settings file, a new tree's own `setup` counts. A used tree's file
 * may be an agent's work, so its `teardown` counts only in a bare layout, which has no other.
 */
export async function hookOf(workspace: Workspace, kind: HookRequest['kind'], tree: string): Promise<HookRequest> {
  const trustsTree = kind === 'setup' || workspace.repo.bare;
  const settings = workspace.repoSettings ?? (trustsTree ? await loadRepoSettings(tree, () => {}) : undefined);
  return { kind, commands: settings?.[kind].filter(Boolean) ?? [] };
}

/** The `setup` commands that may run with no question. */
export async function approvedSetup(workspace: Workspace, tree: string): Promise<string[]> {
  const hook = await hookOf(workspace, 'setup', tree);
  return hook.commands.length > 0 && (workspace.acceptHooks || isApproved(workspace, hook)) ? hook.commands : [];
}

/** Whether there is something to run, and leave to run it. Asks if it can, and warns if the repository's own is refused. */
export async function mayRun(workspace: Workspace, request: HookRequest): Promise<boolean> {
  if (request.commands.length === 0) return false;
  if (workspace.acceptHooks || isApproved(workspace, request)) return true;
  if (await workspace.approveHook?.(request)) {
    rememberApproval(workspace, request);
    return true;
  }
  if (request.origin) return false;
  workspace.tell(
    'warning',
    `Skipped the repository's ${request.kind}, which is not approved: ${request.commands.join('; ')}. ` +
      'Run `hermes worktree approve`, or pass --accept-hooks.',
  );
  return false;
}

/** Throws at the first command that fails. */
export async function runHook(
  workspace: Workspace,
  { kind, commands }: HookRequest,
  tree: Registration,
  { env, signal, shell = bareShell }: { env?: Record<string, string>; signal?: AbortSignal; shell?: Shell } = {},
): Promise<void> {
  for (const command of commands) {
    workspace.tell('info', `Running ${kind}: ${command}`);
    const result = await shell.run(command, {
      cwd: tree.path,
      env: {
        ...inheritedIn(workspace.repo, tree),
        ...treeEnvironment(tree),
        HERMES_REPO: workspace.repo.root,
        PWD: tree.path,
        ...env,
      },
      timeoutMs: TIMEOUT_MINUTES[kind] * MINUTE_MS,
      signal,
      onOutput: (text) => workspace.tell('output', text),
    });
    signal?.throwIfAborted();
    if (result.end !== 'exited' || result.exitCode !== 0) {
      const how = result.end === 'timed-out' ? `ran past ${TIMEOUT_MINUTES[kind]} minutes` : describeEnd(result);
      throw new HermesError('failed', `The ${kind} command ${how}: ${command}`);
    }
  }
}
