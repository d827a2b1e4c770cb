/** For the tests and the benchmark: real engines and a real sshd, each with its own storage, keys and port. No registry is needed. */
import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, mkdirSync, mkdtempSync, readdirSync, writeFileSync } from 'node:fs';
import { type AddressInfo, connect, createServer, type Server, type Socket } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

type Name = 'bubblewrap' | 'podman' | 'apptainer' | 'ssh';

interface Started {
  /** For the profile's config. */
  terminal: object;
  env?: Record<string, string>;
  /** A folder to put first on the PATH. */
  path?: string;
  /** The containers or remote folders that there are. */
  running(): unknown[];
  stop?(): void;
  [helper: string]: unknown;
}

function write(dir: string, files: Record<string, string>): void {
  for (const [name, text] of Object.entries(files)) writeFileSync(join(dir, name), text);
}

const PROGRAMS = 'sh bash git cat chmod cp env grep head id ls mkdir mkfifo mv rm seq setsid sleep tail touch wc ln';

const works = (program: string, ...args: string[]): boolean => spawnSync(program, args).status === 0;
const run = (script: string, ...args: string[]): string =>
  execFileSync('bash', ['-ec', script, 'bash', ...args], { encoding: 'utf8', stdio: 'pipe' });

/** In CI a missing one fails its tests. */
export const isMissing = (name: Name): boolean =>
  !process.env.CI &&
  !{
    bubblewrap: () => works('bwrap', '--dev-bind', '/', '/', 'true'),
    podman: () => works('podman', '--version') && works('runc', '--version'),
    apptainer: () => works('apptainer', '--version'),
    ssh: () => works('test', '-x', '/usr/sbin/sshd'),
  }[name]();

/** A root file system of this machine's own programs. */
function makeRoot(dir: string): string {
  run(
    `mkdir -p "$1"; cd "$1"; mkdir -p usr/{bin,lib,lib64} etc proc dev sys tmp var/tmp; chmod 1777 tmp
    for name in bin lib lib64; do ln -s usr/$name $name; done; echo in the image > etc/where
    for name in ${PROGRAMS}; do
      file=$(PATH=/usr/bin:/bin type -P $name); cp -L $file usr/bin/
      for library in $(ldd $file | grep -o '/[^ ]*'); do mkdir -p .\${library%/*}; cp -L $library .$library; done
    done`,
    dir,
  );
  return dir;
}

async function listening(server: Server): Promise<number> {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return (server.address() as AddressInfo).port;
}

const STARTERS: Record<Name, (dir: string) => Started | Promise<Started>> = {
  bubblewrap: () => ({ terminal: { sandbox: 'on' }, running: () => [] }),

  podman(dir) {
    write(dir, {
      // Where CI itself runs in a container, these are the most that it may ask for, and crun does not start.
      'containers.conf': `[containers]\ndefault_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]\n[engine]\nruntime = "runc"\nevents_logger = "none"\ntmp_dir = "${dir}/tmp"\n`,
      'storage.conf': `[storage]\ndriver = "vfs"\ngraphroot = "${dir}/graph"\nrootless_storage_path = "${dir}/graph"\nrunroot = "${dir}/run"\n`,
    });
    const env = { CONTAINERS_CONF: join(dir, 'containers.conf'), CONTAINERS_STORAGE_CONF: join(dir, 'storage.conf') };
    const podman = (script: string): string =>
      run(
        `export ${Object.entries(env)
          .map((pair) => pair.join('='))
          .join(' ')}; ${script}`,
      );
    podman(`tar -C ${makeRoot(join(dir, 'root'))} -c . | podman import - localhost/plain`);
    return {
      env,
      terminal: { backend: 'podman', image: 'localhost/plain' },
      podman,
      running: () => podman('podman ps --all --quiet').split('\n').filter(Boolean),
      stop: () => podman('podman rm --all --force --time 0'),
    };
  },

  apptainer(dir) {
    // It cannot mount what is below /dev, where CI keeps its scratch folders.
    const [env, image] = [
      { APPTAINER_CONFIGDIR: join(dir, 'config'), TEST_SCRATCH: dir, XDG_CACHE_HOME: dir },
      join(dir, 'plain.sif'),
    ];
    const apptainer = (args: string): string =>
      run(`APPTAINER_CONFIGDIR=${env.APPTAINER_CONFIGDIR} apptainer --silent ${args}`);
    apptainer(`build --disable-cache ${image} ${makeRoot(join(dir, 'root'))}`);
    return {
      env,
      terminal: { backend: 'singularity', image },
      running: () => JSON.parse(apptainer('instance list --json')).instances,
      stop: () => apptainer('instance stop --all --force || true'),
    };
  },

  async ssh(dir) {
    run('for name in host user; do ssh-keygen -q -t ed25519 -N "" -f "$1/$name"; done', dir);
    if (process.getuid?.() === 0) mkdirSync('/run/sshd', { recursive: true });
    const finder = createServer();
    const port = await listening(finder);
    await once(finder.close(), 'close');
    // The client goes through this, so that a test can cut its connection.
    const [sockets, state] = [new Set<Socket>(), { isDown: false, connections: 0 }];
    const relay = createServer({ noDelay: true }, (client) => {
      if (state.isDown) return void client.destroy();
      state.connections += 1;
      const server = connect({ port, host: '127.0.0.1', noDelay: true });
      for (const [from, to] of [
        [client, server],
        [server, client],
      ] as const) {
        sockets.add(from);
        from
          .on('error', () => {})
          .on('close', () => sockets.delete(from) && to.destroy())
          .pipe(to);
      }
    });
    for (const name of ['home', 'bin']) mkdirSync(join(dir, name));
    write(dir, {
      sshd_config: `ListenAddress 127.0.0.1:${port}\nHostKey ${dir}/host\nAuthorizedKeysFile ${dir}/user.pub\nStrictModes no\nUsePAM no\nPidFile none\nSetEnv HOME=${dir}/home\nPermitUserRC no\nKexAlgorithms curve25519-sha256\n`,
      ssh_config: `Host box\nHostName 127.0.0.1\nPort ${await listening(relay)}\nIdentityFile ${dir}/user\nIdentitiesOnly yes\nIdentityAgent none\nUserKnownHostsFile ${dir}/known\nStrictHostKeyChecking accept-new\nLogLevel ERROR\n`,
      // The client takes no notice of HOME.
      'bin/ssh': `#!/bin/sh\nexec /usr/bin/ssh -F ${dir}/ssh_config "$@"\n`,
    });
    chmodSync(join(dir, 'bin/ssh'), 0o755);
    const sshd = spawn('/usr/sbin/sshd', ['-D', '-f', join(dir, 'sshd_config')], { stdio: 'ignore' });
    for (let tries = 0; !works('bash', '-c', `: < /dev/tcp/127.0.0.1/${port}`); tries++) {
      if (tries > 100) throw new Error('sshd did not start');
      await sleep(100);
    }
    const drop = (): void => {
      for (const socket of sockets) socket.destroy();
    };
    const root = join(dir, 'far side');
    mkdirSync(root);
    return {
      path: join(dir, 'bin'),
      terminal: { backend: 'ssh', ssh_host: 'box', ssh_dir: root },
      ...{ state, drop, root },
      running: () => readdirSync(root).filter((name) => name.startsWith('hermes-')),
      stop() {
        drop();
        relay.close();
        sshd.kill();
      },
    };
  },
};

export async function startBackend(name: Name): Promise<Started & { end(): void }> {
  // Not in TMPDIR, which may be a small memory disk.
  const dir = mkdtempSync('/tmp/backend-');
  const backend = await STARTERS[name](dir);
  const end = (): void => {
    backend.stop?.();
    run('chmod -R u+w "$1"; rm -rf "$1"', dir);
  };
  return { ...backend, end };
}

export const BACKENDS = Object.keys(STARTERS) as Name[];
