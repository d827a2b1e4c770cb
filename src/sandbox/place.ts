/** What a shell is asked for: a folder, and the settings that say where and how its commands run. */
import type { Settings } from '../config/settings.js';
import type { Workspace } from '../worktree/workspace.js';

/** The folder that a session works in without a tree of its own. It may be in no repository. */
export interface FolderPlace {
  workspace: Pick<Workspace, 'home' | 'settings' | 'tell'> & Partial<Workspace>;
  path: string;
  adminDir?: undefined;
}

export interface TreePlace {
  workspace: Workspace;
  path: string;
  adminDir: string;
}

export type ShellPlace = FolderPlace | TreePlace;

export const placeOf = (workspace: Workspace, { path, adminDir }: { path: string; adminDir: string }): TreePlace => ({
  workspace,
  path,
  adminDir,
});

/**
 * `agent`: the built-in agent's command. `approved`: one that a person has allowed. `program`: a lane's own command, or
 * another maker's agent. `server`: an MCP server. `setup`: what the user has approved, and is trusted with the network.
 */
export type Purpose = 'agent' | 'check' | 'server' | 'approved' | 'program' | 'setup';

export const isLocal = ({ terminal }: Settings): boolean => terminal.backend === 'local';

/** Then all that runs on this machine is confined, or does not run. */
export const insistsOnSandbox = ({ terminal }: Settings): boolean => terminal.sandbox === 'on' || !terminal.hasNetwork;

/** What was done about a command's effects is told to the user, and to whoever reads its output. */
export const noteTo =
  ({ workspace, path }: ShellPlace, onOutput?: (text: string, from: 'stderr') => void) =>
  (note: string): void => {
    workspace.tell('warning', `${path.slice(path.lastIndexOf('/') + 1)}: ${note}`);
    onOutput?.(`\n[hermes: ${note}]\n`, 'stderr');
  };

export interface Confinement {
  /** The program and arguments to put before a command. */
  within: string[];
  /** To run that command in. `onNote` hears which of its changes to refs were taken back. */
  during<T>(work: () => Promise<T>, onNote: (note: string) => void): Promise<T>;
}

export const UNCONFINED: Confinement = { within: [], during: (work) => work() };
