/** `terminal.backend: singularity`, as an instance of Apptainer or Singularity. It shares this machine's ports. */
import fs from 'node:fs';
import path from 'node:path';
import { HermesError, messageOf } from '../../base/errors.js';
import { exists } from '../../base/files.js';
import { withoutTilde } from '../../config/home.js';
import type { BackendKind, BackendRecord } from './backend.js';
import { attachContainer, mountOptions } from './container.js';
import { imageOf } from './image.js';
import { requireTools } from './job.js';
import { type Link, READER, runEngine } from './link.js';

interface Address {
  engine: string;
  image: string;
}

const linkTo = ({ name, address }: BackendRecord<Address>): Link => ({
  name: `the container ${name}`,
  argv: [address.engine, '--silent', 'exec', '--no-privs', '--cleanenv', '--no-eval', `instance://${name}`, ...READER],
});

export const apptainer: BackendKind<Address> = {
  async probe(workspace) {
    const { image: named, isUsers } = imageOf(workspace);
    const image = !isUsers ? `docker://${named}` : named.includes('://') ? named : path.resolve(withoutTilde(named));
    const version = (engine: string): Promise<string> =>
      runEngine([engine, '--version'], 'terminal.backend is singularity, but no engine answers').then(() => engine);
    const engine = await version('apptainer').catch((error: unknown) =>
      version('singularity').catch(() => Promise.reject(error)),
    );
    if (!image.includes('://') && !exists(image)) throw new HermesError('config', `The image ${image} does not exist.`);
    return { address: { engine, image }, description: `${engine}, with the image ${image}` };
  },

  async create(place, record, folder) {
    const { limits, hasNetwork } = place.workspace.settings.terminal;
    // Its own /tmp would hold only 64 MB.
    const scratch = path.join(folder, 'scratch');
    fs.mkdirSync(scratch, { recursive: true });
    await runEngine(
      [
        ...[record.address.engine, '--silent', 'instance', 'start', '--containall', '--no-privs', '--workdir', scratch],
        ...['--no-mount', 'hostfs,cwd'],
        // Limits need cgroups, which many of its hosts do not give to users. So there are none unless they are set.
        ...(limits.cpus ? ['--cpus', String(limits.cpus)] : []),
        ...(limits.memoryMb ? ['--memory', `${Math.ceil(limits.memoryMb)}m`] : []),
        ...(limits.processes ? ['--pids-limit', String(Math.ceil(limits.processes))] : []),
        ...(hasNetwork ? [] : ['--net', '--network', 'none']),
        ...(await mountOptions(place)),
        ...[record.address.image, record.name],
      ],
      'The container does not start',
    );
    await requireTools(linkTo(record));
  },

  attach: (place, record) => attachContainer(place, record.name, linkTo(record)),

  async end(_place, { name, address: { engine } }) {
    await runEngine([engine, 'instance', 'stop', '--force', name], `The container ${name} could not be stopped`).catch(
      (error: unknown) => {
        if (!/no instance found/i.test(messageOf(error))) throw error;
      },
    );
  },
};
