/** `terminal.backend: ssh`. Commands run in a copy of the tree on another host, and their work comes back after each. */
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { HermesError, messageOf } from '../../base/errors.js';
import { exists, isInside, lstatIfAny, namesIn, readJsonIfSound, writeAtomically } from '../../base/files.js';
import { firstFew, shellWord } from '../../base/text.js';
import { withoutTilde } from '../../config/home.js';
import type { TerminalSettings } from '../../config/settings.js';
import { treeGit } from '../../git/registrations.js';
import { isStaged } from '../../git/trees-dirs.js';
import { dropHold, putHold } from '../../worktree/holds.js';
import { tellOfStash } from '../kept-refs.js';
import { noteTo, type ShellPlace, type TreePlace } from '../place.js';
import type { BackendKind, BackendRecord } from './backend.js';
import { enter } from './checkout-scripts.js';
import { farFiles } from './far-files.js';
import { shortHash } from './folders.js';
import { bringIgnored, listIgnored, sendIgnored } from './ignored-files.js';
import { type Far, Jobs, requireTools, stopEverything } from './job.js';
import { call, type Link, READER, runEngine } from './link.js';
import { Mirror, mirrorFile } from './mirror.js';
import { makeRemoteRepository } from './remote-repository.js';

interface Address extends Omit<TerminalSettings['ssh'], 'dir' | 'host'> {
  host: string;
  /** The real path there of the folder that holds all that is ours. */
  root: string;
}

/** At the end nothing waits for the host, and a later sweep tries again. */
const LAST_PATIENCE_MS = 2000;

/** A socket's path may have only about 100 bytes, so it cannot be in the profile. */
function socketFolder(): string {
  const folder = `/tmp/hermes-ssh-${process.getuid?.()}`;
  fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
  const stats = lstatIfAny(folder);
  if (!stats?.isDirectory() || stats.uid !== process.getuid?.() || stats.mode & 0o077)
    throw new HermesError(
      'config',
      `${folder} is open to other users, so it cannot hold the shared connection. Remove it.`,
    );
  return folder;
}

function clientOf({ host, user, port, key }: Omit<Address, 'root'>, ...more: string[]): string[] {
  const options = [
    ...[
      'ControlMaster=auto',
      'ControlPersist=300',
      `ControlPath=${socketFolder()}/${shortHash([os.homedir(), host, user, port, key].join())}`,
    ],
    ...['BatchMode=yes', 'ConnectTimeout=15', 'ServerAliveInterval=5', 'ServerAliveCountMax=3'],
    ...['ClearAllForwardings=yes', 'RemoteCommand=none', 'RequestTTY=no'],
  ];
  return [
    ...['ssh', ...options.flatMap((option) => ['-o', option]), ...more],
    ...[
      ...(user ? ['-l', user] : []),
      ...(port ? ['-p', String(port)] : []),
      ...(key ? ['-i', withoutTilde(key)] : []),
    ],
    ...['--', host],
  ];
}

const linkTo = (address: Omit<Address, 'root'>): Link => ({
  name: address.host,
  argv: [...clientOf(address), READER.map(shellWord).join(' ')],
  lostCode: 255,
});

function asTree(place: ShellPlace): TreePlace {
  if (place.adminDir !== undefined) return place;
  throw new HermesError('config', 'terminal.backend is ssh, which works on a copy of a tree. Pass -w to have one.');
}

const remoteFolder = ({ address, name }: BackendRecord<Address>): string => `${address.root}/${name}`;

/** Prints what git's objects and the ignored files would not bring back. */
const UNFINISHED = `for name in rebase-merge rebase-apply; do [ ! -d "$dir/$name" ] || echo 'a rebase is unfinished'; done
git ls-files --stage | grep ^160000 | cut -f 2 | while IFS= read -r name; do
  [ ! -e "$name/.git" ] || [ -z "$(git -C "$name" status --porcelain; git -C "$name" rev-list -1 HEAD --branches --not --remotes --tags)" ] ||
    printf 'the submodule %s has changes\\n' "$name"
done
[ ! -d "$dir/worktrees" ] || echo 'it has worktrees of its own'
redraft; add_all; drafting ls-files --others --modified --exclude-standard | grep -v '/$' | while IFS= read -r name; do
  [ -d "$name" ] || printf '%s cannot be read\\n' "$name"
done`;

/** The copy has every file, so a sparse tree could not take all of its changes. */
async function makeWhole(place: TreePlace): Promise<void> {
  if (!exists(path.join(place.adminDir, 'info', 'sparse-checkout'))) return;
  const git = treeGit(place.workspace.repo, place);
  if ((await git.line(['config', '--bool', 'core.sparseCheckout'], { allow: [1] })) !== 'true') return;
  await git.text(['sparse-checkout', 'disable']);
  place.workspace.tell('warning', 'Over SSH a tree cannot be sparse, so it now has all of its files.');
}

/** Brings everything here. Returns what could not be brought. */
async function collect(place: TreePlace, link: Link, folder: string): Promise<string[]> {
  const mirror = new Mirror(place, link, folder, LAST_PATIENCE_MS);
  await mirror.exchange(true, noteTo(place));
  const { tree, ledger } = mirror.state;
  tellOfStash(place.workspace, place.adminDir, ledger.stash);
  const clashes = await bringIgnored(place, link, tree, folder);
  const unfinished = String(await call(link, `${enter(tree)}\n${UNFINISHED}`))
    .split('\n')
    .filter(Boolean);
  return [...unfinished, ...clashes.map((name) => `${name} differs from the one here`)];
}

export const ssh: BackendKind<Address> = {
  async probe({ settings: { terminal } }) {
    const { host, dir, ...rest } = terminal.ssh;
    if (!host) throw new HermesError('config', 'terminal.backend is ssh, but terminal.ssh_host is not set.');
    if (!terminal.hasNetwork)
      throw new HermesError('config', 'terminal.network is off, which cannot be enforced on another host.');
    const link = linkTo({ host, ...rest });
    await requireTools(link, 'git', 'tar', 'cut', 'cp', 'chmod');
    const folder = shellWord(dir.replace(/^~(\/|$)/, './'));
    const root = String(await call(link, `cd; mkdir -p -m 700 -- ${folder}; cd -- ${folder}; printf %s "$(pwd -P)"`));
    return { address: { host, ...rest, root }, description: `ssh, in ${host}:${root}` };
  },

  async create(given, record, folder) {
    const [place, link] = [asTree(given), linkTo(record.address)];
    const tree = `${remoteFolder(record)}/${path.basename(place.path)}`;
    await makeWhole(place);
    const state = await makeRemoteRepository(place, link, record.address.root, tree);
    writeAtomically(mirrorFile(folder), JSON.stringify(state));
    await new Mirror(place, link, folder).exchange(false, noteTo(place));
    await sendIgnored(place, link, tree, folder);
    putHold(place.adminDir, { id: record.name, reason: `it may have work in ${record.address.host}:${tree}` });
  },

  attach(given, record, folder) {
    const [place, link] = [asTree(given), linkTo(record.address)];
    const mirror = new Mirror(place, link, folder);
    const { tree } = mirror.state;
    const moved = (from: string, to: string) => (file: string) =>
      isInside(from, file) ? path.join(to, path.relative(from, file)) : file;
    const { envPassthrough: passthrough } = place.workspace.settings.terminal;
    const far: Far = {
      link,
      name: record.name,
      jobs: `${remoteFolder(record)}/.jobs`,
      passthrough,
      theirName: moved(place.path, tree),
    };
    const [jobs, setUpFile] = [new Jobs(far), path.join(folder, 'ignored-after-setup.json')];
    const settle = (): Promise<void> => mirror.exchange(true, noteTo(place));
    /** Commands whose work has not come back. */
    let away = 0;
    return {
      isCopy: true,
      settle,
      stopLeftovers: jobs.stopLeftovers,
      afterSetUp: async () => writeAtomically(setUpFile, JSON.stringify(await listIgnored(link, tree))),
      async clearOutputs() {
        const kept = readJsonIfSound<string[]>(setUpFile) ?? [];
        const added = (await listIgnored(link, tree)).filter((name) => !kept.some((one) => name.startsWith(one)));
        if (added.length > 0) await call(link, `cd ${shellWord(tree)}; rm -rf -- ${added.map(shellWord).join(' ')}`);
      },
      shell: () => ({
        hasOwnStash: true,
        files: {
          ...farFiles(far, place.path),
          ourName: moved(tree, place.path),
          async isShared(file) {
            if (!isInside(place.path, file)) return false;
            await settle();
            const input = `${path.relative(place.path, file) || '.'}\0`;
            const git = treeGit(place.workspace.repo, place);
            // It fails for a path in a submodule, whose files are not mirrored either.
            return git.text(['check-ignore', '-z', '--stdin'], { input, allow: [1] }).then(
              (name) => name === '' || file === place.path,
              () => false,
            );
          },
        },
        async run(command, options) {
          const onNote = noteTo(place, options.onOutput);
          await mirror.exchange(away > 0, onNote);
          away += 1;
          const result = await jobs.run(command, options);
          // Someone who has interrupted does not want to wait for a host that is gone.
          const after = result.end === 'interrupted' ? new Mirror(place, link, folder, 0) : mirror;
          await after.exchange(true, onNote).catch((error: unknown) => {
            throw new HermesError(
              'failed',
              `The command has run, but its work has not come back yet. ${messageOf(error)}`,
            );
          });
          away = 0;
          return result;
        },
      }),
    };
  },

  async end(place, record, folder) {
    const [{ address, name }, link] = [record, linkTo(record.address)];
    const [where, verified] = [`${address.host}:${remoteFolder(record)}`, path.join(folder, 'verified')];
    if (place.adminDir === undefined) return;
    // A landing's tree holds nobody's work.
    const mayHoldWork = exists(path.join(folder, 'started')) && !exists(verified) && !isStaged(place.path);
    let left: string[] = [];
    try {
      await stopEverything({ link, name }, LAST_PATIENCE_MS);
      if (mayHoldWork) {
        const isSameTree =
          namesIn(path.join(place.adminDir, 'hermes-holds')).includes(`${name}.json`) && exists(place.path);
        const isThere = String(await call(link, `[ ! -d ${shellWord(remoteFolder(record))} ] || echo yes`)) !== '';
        if (isThere)
          left = isSameTree ? await collect(place, link, folder) : ['its tree here is gone or was let go of'];
      }
      if (left.length === 0) {
        fs.writeFileSync(verified, '');
        dropHold(place.adminDir, name);
        // Some installs make their folders read-only.
        const remove = `rm -rf ${shellWord(remoteFolder(record))}`;
        await call(link, `${remove} 2> /dev/null || { chmod -R u+w ${shellWord(remoteFolder(record))}; ${remove}; }`, {
          patienceMs: LAST_PATIENCE_MS,
        });
      }
    } catch (error) {
      throw new HermesError(
        'failed',
        `${where} is kept until \`hermes worktree prune\` can bring back its work. ${messageOf(error)}`,
      );
    }
    if (left.length > 0)
      place.workspace.tell(
        'warning',
        `${where} is kept, since not all of it could be brought here: ${firstFew(left)}.`,
      );
    // The connection closes once the commands that are using it have ended.
    if (namesIn(path.dirname(folder)).length <= 1) await runEngine(clientOf(address, '-O', 'stop'), '').catch(() => {});
  },
};
