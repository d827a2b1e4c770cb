/**
 * A place has at most one container or remote folder. Every process that uses it has a file in its `users` folder. The
 * last of them ends it, and if they were all killed the next sweep or user does.
 */
import fs from 'node:fs';
import path from 'node:path';
import { messageOf } from '../../base/errors.js';
import { deleteFolder, exists, namesIn, randomHex, readJsonIfSound, writeAtomically } from '../../base/files.js';
import { privateFolder } from '../../config/home.js';
import { leftoversElsewhere } from '../../process/leftovers.js';
import { isHeld, putTicket, type Ticket, withMutex } from '../../process/mutex.js';
import type { Workspace } from '../../worktree/workspace.js';
import type { ShellPlace } from '../place.js';
import type { Attached, Backend, BackendKind, BackendRecord } from './backend.js';
import { backendsFolder, folderOf } from './folders.js';

type Stored = BackendRecord<unknown>;

async function load(kind: Stored['kind']): Promise<BackendKind<unknown>> {
  if (kind === 'ssh') return (await import('./ssh.js')).ssh;
  return kind === 'docker' ? (await import('./docker.js')).docker : (await import('./apptainer.js')).apptainer;
}

function kindOf({ settings: { terminal } }: ShellPlace['workspace']): Stored['kind'] {
  return terminal.backend === 'ssh' || terminal.backend === 'singularity' ? terminal.backend : 'docker';
}

/** By the settings of one command, so that a gateway looks again for the next. */
const probes = new WeakMap<object, Map<string | undefined, ReturnType<BackendKind<unknown>['probe']>>>();

function probed(workspace: ShellPlace['workspace']): ReturnType<BackendKind<unknown>['probe']> {
  const [known, key] = [probes.get(workspace.settings) ?? new Map(), workspace.repo?.root];
  probes.set(workspace.settings, known);
  const result: ReturnType<typeof probed> =
    known.get(key) ?? load(kindOf(workspace)).then((kind) => kind.probe(workspace));
  known.set(key, result);
  result.catch(() => known.delete(key));
  return result;
}

export const probe = async (workspace: ShellPlace['workspace']): Promise<string> =>
  (await probed(workspace)).description;

interface Use {
  ticket: Ticket;
  opened?: Promise<{ backend: Backend; attached: Attached }>;
}

const uses = new Map<string, Use>();

const recordIn = (folder: string): Stored | undefined => readJsonIfSound<Stored>(path.join(folder, 'record.json'));

const locked = <T>(place: ShellPlace, work: (folder: string) => Promise<T>): Promise<T> => {
  const folder = folderOf(place);
  const locks = path.join(privateFolder(place.workspace.home.root, 'run'), 'locks');
  return withMutex(path.join(locks, `backend-${path.basename(folder)}`), () => work(folder));
};

const hasUsers = (folder: string): Promise<boolean> => isHeld(path.join(folder, 'users'));

async function endIfUnused(place: ShellPlace, folder: string): Promise<void> {
  if (await hasUsers(folder)) return;
  const record = recordIn(folder);
  if (record) await (await load(record.kind)).end(place, record, folder);
  // First, so that what is left of the folder after a crash describes nothing.
  fs.rmSync(path.join(folder, 'record.json'), { force: true });
  await deleteFolder(folder);
}

async function addUse(folder: string): Promise<Use> {
  fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
  const use = { ticket: await putTicket(path.join(folder, 'users')) };
  uses.set(folder, use);
  return use;
}

export async function join(place: ShellPlace): Promise<void> {
  await locked(place, async (folder) => uses.has(folder) || ((await hasUsers(folder)) && (await addUse(folder))));
}

export async function open(place: ShellPlace): Promise<Backend> {
  const ready = uses.get(folderOf(place))?.opened;
  if (ready) return (await ready).backend;
  return locked(place, async (folder) => {
    if (!uses.has(folder)) await endIfUnused(place, folder);
    const use = uses.get(folder) ?? (await addUse(folder));
    use.opened ??= start(place, folder);
    use.opened.catch(() => (use.opened = undefined));
    return (await use.opened).backend;
  });
}

async function start(place: ShellPlace, folder: string): Promise<{ backend: Backend; attached: Attached }> {
  const [started, setUp] = [path.join(folder, 'started'), path.join(folder, 'set-up')];
  let record = recordIn(folder);
  if (!record || !exists(started)) {
    if (record) await (await load(record.kind)).end(place, record, folder);
    const { workspace, adminDir } = place;
    const label = path
      .basename(place.path)
      .replace(/[^a-zA-Z0-9]+/g, '-')
      .replace(/^(hermes)?-|-$/g, '')
      .slice(0, 32);
    record = {
      ...{ version: 1, kind: kindOf(workspace), name: `hermes-${label}-${randomHex(8)}` },
      ...{
        path: place.path,
        adminDir,
        commonDir: workspace.repo?.commonDir,
        address: (await probed(workspace)).address,
      },
    };
    writeAtomically(path.join(folder, 'record.json'), JSON.stringify(record), { durable: true });
    await (await load(record.kind)).create(place, record, folder);
    fs.writeFileSync(started, '');
  }
  const attached = (await load(record.kind)).attach(place, record, folder);
  leftoversElsewhere.add(attached.stopLeftovers);
  let settingUp = exists(setUp) ? Promise.resolve() : undefined;
  const backend: Backend = {
    ...attached,
    setUp(work, again) {
      if (again) settingUp = undefined;
      settingUp ??= work().then(async () => {
        await attached.afterSetUp?.();
        fs.writeFileSync(setUp, '');
      });
      return settingUp;
    },
  };
  return { backend, attached };
}

export async function settle(place: ShellPlace): Promise<void> {
  await (await uses.get(folderOf(place))?.opened)?.backend.settle();
}

export async function leave(place: ShellPlace): Promise<void> {
  if (!uses.has(folderOf(place))) return;
  await locked(place, async (folder) => {
    const use = uses.get(folder);
    if (!use) return;
    uses.delete(folder);
    const opened = await use.opened?.catch(() => undefined);
    if (opened) leftoversElsewhere.delete(opened.attached.stopLeftovers);
    use.ticket.remove();
    await endIfUnused(place, folder);
  });
}

/** When each engine or host last failed, so that a hundred lanes do not each wait for it. */
const failures = new Map<string, number>();
const RETRY_MS = 60_000;

/** Those of this repository, and those whose repository is gone or that had none. */
export async function endAbandoned(workspace: Workspace): Promise<void> {
  for (const name of namesIn(backendsFolder(workspace.home))) {
    const folder = path.join(backendsFolder(workspace.home), name);
    const record = recordIn(folder);
    if (!record || (await hasUsers(folder))) continue;
    const { adminDir, commonDir } = record;
    const address = JSON.stringify(record.address);
    if (adminDir !== undefined && commonDir !== workspace.repo.commonDir && exists(adminDir)) continue;
    if (Date.now() - (failures.get(address) ?? 0) < RETRY_MS) continue;
    const place: ShellPlace =
      adminDir === undefined ? { workspace, path: record.path } : { workspace, path: record.path, adminDir };
    await locked(place, () => endIfUnused(place, folder)).catch((error: unknown) => {
      failures.set(address, Date.now());
      workspace.tell('warning', messageOf(error));
    });
  }
}
