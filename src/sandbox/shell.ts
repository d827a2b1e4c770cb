/** The one way to a place's `Shell`, and to its end. It loads only the back end that the settings name. */
import { HermesError, messageOf } from '../base/errors.js';
import { exists, namesIn } from '../base/files.js';
import { leftOut } from '../config/left-out.js';
import type { Settings } from '../config/settings.js';
import { adminDirsOf } from '../git/registrations.js';
import { runUnattended, type Shell, wordsOf } from '../process/shell.js';
import type { Workspace } from '../worktree/workspace.js';
import type { Backend } from './backends/backend.js';
import { backendsFolder, folderOf } from './backends/folders.js';
import {
  type Confinement,
  insistsOnSandbox,
  isLocal,
  noteTo,
  type Purpose,
  type ShellPlace,
  type TreePlace,
  UNCONFINED,
} from './place.js';
import { endWatch, watchRefs } from './ref-watch.js';
import { ownFolder } from './view-files.js';

const BACKENDS = ['local', 'docker', 'podman', 'ssh', 'singularity'];

const sandbox = (): Promise<typeof import('./sandbox.js')> => import('./sandbox.js');
const lifetime = (): Promise<typeof import('./backends/lifetime.js')> => import('./backends/lifetime.js');

/** Throws, in one line, if commands cannot run where the settings say. Otherwise it says where that is, if not here. */
export async function checkShell(workspace: ShellPlace['workspace']): Promise<string | undefined> {
  const { settings } = workspace;
  const { backend } = settings.terminal;
  if (backend === 'daytona' || backend === 'modal') throw leftOut(backend, 'config');
  if (!BACKENDS.includes(settings.terminal.backend)) {
    const known = 'local, docker, podman, ssh and singularity';
    throw new HermesError('config', `terminal.backend is "${settings.terminal.backend}", but there are only ${known}.`);
  }
  if (!isLocal(settings)) return (await lifetime()).probe(workspace);
  if (insistsOnSandbox(settings)) await (await sandbox()).requireSandbox(settings);
  return undefined;
}

/** Starts the place's container or remote folder, unless it has one. `undefined` if commands run on this machine. */
export async function backendOf(place: ShellPlace): Promise<Backend | undefined> {
  if (isLocal(place.workspace.settings)) return undefined;
  await checkShell(place.workspace);
  return (await lifetime()).open(place);
}

/** Under `auto` only the built-in agent, its servers and checks are, in a tree and on Linux. */
async function isConfined({ workspace: { settings }, adminDir }: ShellPlace, purpose: Purpose): Promise<boolean> {
  if (insistsOnSandbox(settings)) return (await sandbox()).requireSandbox(settings).then(() => true);
  const isUsual =
    adminDir !== undefined && ['agent', 'check', 'server'].includes(purpose) && process.platform === 'linux';
  return isUsual && settings.terminal.sandbox === 'auto' && !(await (await sandbox()).sandboxProblem());
}

/** For one command that is about to start on this machine, whatever the back end. `opened` are files that it may write. */
export async function confineHere(
  place: ShellPlace,
  purpose: Purpose,
  opened?: readonly string[],
): Promise<Confinement> {
  const confined = await isConfined(place, purpose);
  if (place.adminDir !== undefined && purpose !== 'setup' && !(confined && process.platform === 'linux'))
    await watchRefs(place);
  return confined ? (await sandbox()).confine(place, purpose, opened) : UNCONFINED;
}

export async function shellOf(place: ShellPlace, purpose: Purpose): Promise<Shell> {
  const backend = await backendOf(place);
  if (backend) return backend.shell(purpose);
  const confined = await isConfined(place, purpose);
  return {
    hasOwnStash: confined && place.adminDir !== undefined && process.platform === 'linux',
    hidden: confined ? (await import('./rules.js')).hiddenOf(place.workspace.home) : [],
    async run(command, options) {
      const { within, during } = await confineHere(place, purpose);
      return during(() => runUnattended(wordsOf(command), { ...options, within }), noteTo(place, options.onOutput));
    },
  };
}

/** A sentence for the agent. */
export function noteOnShell({ terminal }: Settings): string | undefined {
  const where =
    terminal.backend === 'ssh'
      ? 'Commands run on another host, in a copy of your folder that has another path: use relative paths in them.'
      : terminal.backend !== 'local' && 'Commands run in a Linux container. Servers should listen on 0.0.0.0.';
  return [where, !terminal.hasNetwork && 'Commands have no network.'].filter(Boolean).join(' ') || undefined;
}

const hasView = (adminDir: string): boolean => exists(ownFolder(adminDir, 'stamp'));

/** Brings here what was done in the background since the last command. Throws if a back end's work cannot be had. */
export async function settleShell(place: TreePlace): Promise<void> {
  if (exists(folderOf(place))) await (await lifetime()).settle(place);
  if (hasView(place.adminDir)) await (await import('./git-view.js')).settleView(place.workspace, place.adminDir);
}

/** Keeps the container or remote folder that the place has, if any, from ending with the process that started it. */
export async function joinShell(place: ShellPlace): Promise<void> {
  if (exists(folderOf(place))) await (await lifetime()).join(place);
}

/** Once nothing more will run there. It throws nothing: what cannot be ended is left for a sweep, and its tree is held. */
export async function closeShell(place: ShellPlace): Promise<void> {
  const warn = (error: unknown): void => place.workspace.tell('warning', messageOf(error));
  if (exists(folderOf(place))) await (await lifetime()).leave(place).catch(warn);
  if (place.adminDir === undefined) return;
  const { workspace, adminDir } = place;
  await endWatch(place);
  if (hasView(adminDir)) await (await import('./git-view.js')).closeView(workspace, adminDir);
}

const users = new Map<string, Set<object>>();

/** A tree may be open twice in one process. Returns the function that lets go, and closes its shell after the last. */
export function useShell(place: TreePlace): () => Promise<void> {
  const [all, one] = [users.get(place.adminDir) ?? new Set<object>(), {}];
  users.set(place.adminDir, all.add(one));
  return async () => {
    if (!all.delete(one) || all.size > 0) return;
    users.delete(place.adminDir);
    await closeShell(place);
  };
}

/** Does for killed processes what `closeShell` would have done. Without `wait`, nothing that needs an engine or a host. */
export async function recoverShells(workspace: Workspace, { wait }: { wait: boolean }): Promise<void> {
  if (wait && namesIn(backendsFolder(workspace.home)).length > 0) await (await lifetime()).endAbandoned(workspace);
  for (const adminDir of adminDirsOf(workspace.repo).filter(hasView)) {
    const { isUnsettled, settleView } = await import('./git-view.js');
    if (await isUnsettled(adminDir)) await settleView(workspace, adminDir);
  }
}
