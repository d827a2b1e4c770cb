import { printable } from '../base/text.js';
import type { HookRequest, WorkspaceOptions } from '../worktree/workspace.js';
import { canAsk, confirm } from './ask.js';
import { showNotice, writeError } from './output.js';

export interface CommonFlags {
  profile?: string;
  repo?: string;
  json?: boolean;
  acceptHooks?: boolean;
}

export function describeHook({ kind, commands }: HookRequest): string {
  const lines = commands.flatMap((command) => printable(command).split('\n')).map((line) => `    ${line}\n`);
  return `The repository's ${kind}, from .hermes/worktrees.yaml:\n${lines.join('')}`;
}

export function workspaceOptions({ profile, repo, acceptHooks }: CommonFlags, signal?: AbortSignal): WorkspaceOptions {
  const approveHook = async (request: HookRequest): Promise<boolean> => {
    if (!canAsk()) return false;
    writeError(describeHook(request));
    return confirm('Run it, now and whenever it has this text?', signal);
  };
  return { profile, repo, acceptHooks, onNotice: showNotice, approveHook };
}
