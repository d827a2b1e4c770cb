/**
 * A stdio server in a process group of its own. The SDK's transport ends only the program that it started, and nothing
 * if we are killed, and what is left would keep the session's tree in use for ever.
 */
import { type ChildProcess, type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { ReadBuffer, serializeMessage } from '@modelcontextprotocol/sdk/shared/stdio.js';
import type { Transport } from '@modelcontextprotocol/sdk/shared/transport.js';
import type { JSONRPCMessage } from '@modelcontextprotocol/sdk/types.js';
import { exists } from '../../base/files.js';
import type { Environment } from '../../process/environment.js';
import { stopGroup } from '../../process/group.js';

const GRACE_MS = 500;
/** Its input ends when we do, however that comes. */
const WATCHDOG = 'read -r _; kill -s TERM -- "-$0" && sleep 2 && kill -s KILL -- "-$0"';

export class ProcessTransport implements Transport {
  onclose?: () => void;
  onmessage?: (message: JSONRPCMessage) => void;
  /** The end of its stderr. */
  complaints = '';
  readonly #command: readonly string[];
  readonly #place: { cwd: string; env: Environment };
  #child: ChildProcessWithoutNullStreams | undefined;
  #watchdog: ChildProcess | undefined;
  #closing: Promise<void> | undefined;

  constructor(command: readonly string[], place: { cwd: string; env: Environment }) {
    this.#command = command;
    this.#place = place;
  }

  async start(): Promise<void> {
    if (!exists(this.#place.cwd)) throw new Error(`there is no folder ${this.#place.cwd}`);
    const [program = '', ...args] = this.#command;
    const child = spawn(program, args, { ...this.#place, detached: true });
    this.#child = child;
    if (child.pid !== undefined)
      this.#watchdog = spawn('/bin/sh', ['-c', WATCHDOG, `${child.pid}`], {
        cwd: '/',
        detached: true,
        stdio: ['pipe', 'ignore', 'ignore'],
      }).on('error', () => {});
    await once(child, 'spawn');
    const buffer = new ReadBuffer();
    child.stdin.on('error', () => {});
    child.stderr.on('data', (chunk: Buffer) => {
      this.complaints = (this.complaints + chunk).slice(-20_000);
    });
    child.stdout.on('data', (chunk: Buffer) => {
      try {
        buffer.append(chunk);
      } catch {
        this.complaints = 'a message that is too large';
        return void this.close();
      }
      for (let message = next(buffer); message; message = next(buffer)) this.onmessage?.(message);
    });
    // What it started may hold its output open.
    child.once('exit', () => void sleep(20).then(() => this.close()));
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.#child?.stdin.write(serializeMessage(message));
  }

  close(): Promise<void> {
    const stop = async (child = this.#child): Promise<void> => {
      if (child?.pid !== undefined) {
        child.stdin.end();
        if (child.exitCode === null && child.signalCode === null)
          await once(child, 'exit', { signal: AbortSignal.timeout(GRACE_MS) }).catch(() => {});
        await stopGroup(child.pid);
        for (const stream of [child.stdin, child.stdout, child.stderr]) stream.destroy();
      }
      this.#watchdog?.kill('SIGKILL');
      this.onclose?.();
    };
    this.#closing ??= stop();
    return this.#closing;
  }
}

/** Many servers also print lines that are no message. */
function next(buffer: ReadBuffer): JSONRPCMessage | null {
  for (;;) {
    try {
      return buffer.readMessage();
    } catch {
      // It has gone past that line.
    }
  }
}
