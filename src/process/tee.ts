/**
 * Lets us read a child's output on its way to our own. Node's pipes are sockets, on which a script's `>/dev/stderr`
 * fails, so these are named pipes.
 */
import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import os from 'node:os';
import path from 'node:path';
import { StringDecoder } from 'node:string_decoder';
import { setTimeout as sleep } from 'node:timers/promises';
import { isatty } from 'node:tty';

interface Reader {
  add(text: string): void;
  end(): void;
}

export interface Tee {
  /** For the child, one for each target. */
  fds: number[];
  /** Once the child has exited. A background job may keep the pipes open, so it waits only for what is in them. */
  end(): Promise<void>;
}

const DRAIN_MS = 100;

/** `undefined` if a target is a terminal, which the child must have to itself, or if no pipe can be made. */
export async function teeOutput(targets: readonly [1 | 2, 2], newReader: () => Reader): Promise<Tee | undefined> {
  if (targets.some((fd) => isatty(fd))) return undefined;
  const [out, error] = targets.map((fd) => fs.fstatSync(fd));
  // Two streams into one file keep their order only through one pipe.
  const distinct = out?.dev === error?.dev && out?.ino === error?.ino ? targets.slice(0, 1) : targets;
  const dir = fs.mkdtempSync(path.join(os.tmpdir(), 'hermes-pipes-'));
  try {
    const files = distinct.map((fd) => path.join(dir, String(fd)));
    if ((await (await import('execa')).execa('mkfifo', files, { reject: false })).failed) return undefined;
    const pipes = files.map((file, at) =>
      openPipe(file, distinct[at] === 1 ? process.stdout : process.stderr, newReader()),
    );
    return {
      fds: targets.map((_, at) => (pipes[at] ?? pipes[0])?.fds[0] as number),
      end: async () => void (await Promise.all(pipes.map(({ end }) => end()))),
    };
  } finally {
    fs.rmSync(dir, { recursive: true, force: true });
  }
}

function openPipe(file: string, target: NodeJS.WriteStream, reader: Reader): Tee {
  const source = new net.Socket({
    fd: fs.openSync(file, fs.constants.O_RDONLY | fs.constants.O_NONBLOCK),
    writable: false,
  });
  const [fd, decoder, closed] = [fs.openSync(file, 'w'), new StringDecoder('utf8'), once(source, 'close')];
  // If our reader has gone, the child learns that from SIGPIPE, as it would without us.
  const hangUp = (): unknown => source.destroy();
  target.on('error', hangUp);
  source.on('data', (chunk: Buffer) => reader.add(decoder.write(chunk))).pipe(target, { end: false });
  return {
    fds: [fd],
    async end() {
      fs.closeSync(fd);
      // No more than the pipe holds is left, so it need not wait for a slow reader.
      source
        .unpipe(target)
        .on('data', (chunk: Buffer) => target.write(chunk))
        .resume();
      await Promise.race([closed, sleep(DRAIN_MS)]).catch(() => {});
      source.unref();
      target.off('error', hangUp);
      reader.end();
    },
  };
}
