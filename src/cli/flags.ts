import { describeHook, HOOK_QUESTION, showNotice, writeError } from '../print/output.js';
import type { HookRequest, WorkspaceOptions } from '../worktree/workspace.js';
import { canAsk, confirm } from './ask.js';

export interface CommonFlags {
  profile?: string;
  repo?: string;
  json?: boolean;
  acceptHooks?: boolean;
  queue?: string;
}

export function workspaceOptions(
  { profile, repo, acceptHooks, queue }: CommonFlags,
  signal?: AbortSignal,
): WorkspaceOptions {
  const approveHook = async (request: HookRequest): Promise<boolean> => {
    if (!canAsk()) return false;
    writeError(describeHook(request));
    return confirm(HOOK_QUESTION, signal);
  };
  return { profile, repo, acceptHooks, queue, onNotice: showNotice, approveHook };
}
