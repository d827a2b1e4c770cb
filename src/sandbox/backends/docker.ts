/** `terminal.backend: docker`, on Docker or Podman. */
import os from 'node:os';
import { HermesError, messageOf } from '../../base/errors.js';
import { readTreeRecord } from '../../worktree/tree-record.js';
import type { BackendKind, BackendRecord } from './backend.js';
import { attachContainer, mountOptions } from './container.js';
import { imageOf } from './image.js';
import { requireTools } from './job.js';
import { type Link, READER, runEngine } from './link.js';

interface Address {
  engine: string;
  image: string;
  /** The options by which what it writes belongs to the user. */
  asUser: string[];
}

const DEFAULTS = { cpus: Math.min(2, os.availableParallelism()), memoryMb: 4096, processes: 2048 };

/** As process 1, a shell that waits also collects the processes that lose their parent. */
const IDLE = 'trap exit TERM; while :; do sleep 86400 & wait; done';

/** `docker` may be Podman under that name, so the answer decides which it is. */
async function findEngine(names: readonly string[]): Promise<Omit<Address, 'image'>> {
  const problems: string[] = [];
  for (const engine of names) {
    try {
      const printed = await runEngine([engine, 'info', '--format', '{{json .}}'], engine);
      const info = JSON.parse(printed) as {
        host?: { security?: { rootless?: boolean } };
        SecurityOptions?: string[];
        ServerErrors?: string[];
      };
      if (info.ServerErrors?.length) throw new Error(`${engine}: ${info.ServerErrors[0]}`);
      const user = ['--user', `${process.getuid?.()}:${process.getgid?.()}`];
      if (info.host?.security?.rootless) return { engine, asUser: ['--userns', 'keep-id', ...user] };
      // There, root in the container is the user outside.
      const isRootless = info.SecurityOptions?.some((one) => one.includes('rootless'));
      return { engine, asUser: isRootless ? ['--user', '0:0'] : user };
    } catch (error) {
      problems.push(messageOf(error).replace(`${engine}: ${engine} is`, `${engine} is`).replace(/\.$/, ''));
    }
  }
  throw new HermesError('config', `terminal.backend is ${names[0]}, but no engine answers: ${problems.join('; ')}.`);
}

const linkTo = ({ name, address }: BackendRecord<Address>): Link => ({
  name: `the container ${name}`,
  argv: [address.engine, 'exec', '--interactive', name, ...READER],
});

export const docker: BackendKind<Address> = {
  async probe(workspace) {
    const { image } = imageOf(workspace);
    const found = await findEngine(
      workspace.settings.terminal.backend === 'podman' ? ['podman'] : ['docker', 'podman'],
    );
    const id = await runEngine([found.engine, 'image', 'inspect', '--format', '{{.Id}}', '--', image], '').catch(() => {
      throw new HermesError(
        'config',
        `The image ${image} is not on this machine. Fetch it with \`${found.engine} pull ${image}\`.`,
      );
    });
    return { address: { ...found, image: id.trim() }, description: `${found.engine}, with the image ${image}` };
  },

  async create(place, record) {
    const { engine, image, asUser } = record.address;
    const { limits, hasNetwork } = place.workspace.settings.terminal;
    const { cpus = DEFAULTS.cpus, memoryMb = DEFAULTS.memoryMb, processes = DEFAULTS.processes } = limits;
    const port = place.adminDir === undefined ? undefined : readTreeRecord(place.adminDir).port;
    const ports = port === undefined ? [] : ['--publish', `127.0.0.1:${port}-${port + 9}:${port}-${port + 9}`];
    await runEngine(
      [
        ...[engine, 'run', '--detach', '--name', record.name, '--label', `hermes.tree=${place.path}`, ...asUser],
        // With SELinux, the other choice is to relabel the user's files.
        ...['--security-opt', 'no-new-privileges', '--security-opt', 'label=disable'],
        ...(cpus ? ['--cpus', String(cpus)] : []),
        ...(memoryMb ? ['--memory', `${Math.ceil(memoryMb)}m`] : []),
        ...['--pids-limit', String(Math.ceil(processes) || -1)],
        ...(hasNetwork ? ports : ['--network', 'none']),
        ...(await mountOptions(place)),
        ...['--workdir', place.path, '--entrypoint', 'sh', image, '-c', IDLE],
      ],
      'The container does not start',
    );
    await requireTools(linkTo(record));
  },

  attach: (place, record) => attachContainer(place, record.name, linkTo(record)),

  async end(_place, { name, address: { engine } }) {
    const failure = `The container ${name} could not be removed`;
    // Podman would wait ten seconds for a container that is busy.
    await runEngine([engine, 'kill', name], failure).catch(() => {});
    await runEngine([engine, 'rm', '--force', '--volumes', name], failure).catch((error: unknown) => {
      if (!/no such container|no container with/i.test(messageOf(error))) throw error;
    });
  },
};
