/** A connection to the gateway, for the terminal and for one-shot runs. */
import { once } from 'node:events';
import net from 'node:net';
import { WebSocket } from 'ws';
import { HermesError, hasCode } from '../base/errors.js';
import { exists } from '../base/files.js';
import type { Home } from '../config/home.js';
import { socketFile, withSocketPath } from './address.js';
import { type GatewayEvent, MAX_MESSAGE_BYTES, type Method, type Params, type Reply, type Result } from './protocol.js';

const GREETING_MS = 30_000;

/** The connection ended before the answer came, so the request may or may not have been carried out. */
export class GatewayLost extends HermesError {
  constructor() {
    super('failed', 'The connection to the gateway was lost.', { hint: 'See `hermes gateway status`.' });
  }
}

export class GatewayClient {
  /** Settles when the connection has ended, from either side. */
  readonly closed: Promise<void>;
  /** The gateway said that it is stopping, so it has not crashed. */
  stopping = false;
  readonly #socket: WebSocket;
  readonly #waiting = new Map<number, { resolve(result: never): void; reject(error: Error): void }>();
  readonly #listeners = new Set<(event: GatewayEvent) => void>();
  #requests = 0;

  constructor(socket: WebSocket) {
    this.#socket = socket;
    socket.on('message', (data) => this.#receive(JSON.parse(String(data)) as GatewayEvent | Reply));
    this.closed = new Promise((resolve) =>
      socket.on('close', () => {
        for (const { reject } of this.#waiting.values()) reject(new GatewayLost());
        resolve();
      }),
    );
  }

  get isClosed(): boolean {
    return this.#socket.readyState !== WebSocket.OPEN;
  }

  #receive(message: GatewayEvent | Reply): void {
    if ('event' in message) {
      this.stopping ||= message.event === 'stopping';
      for (const listener of [...this.#listeners]) listener(message);
      return;
    }
    const waiter = this.#waiting.get(message.id);
    this.#waiting.delete(message.id);
    if ('error' in message) waiter?.reject(new HermesError(message.error.code, message.error.message, message.error));
    else waiter?.resolve(message.result as never);
  }

  request<M extends Method>(method: M, params: Params<M>): Promise<Result<M>> {
    if (this.isClosed) return Promise.reject(new GatewayLost());
    const id = ++this.#requests;
    this.#socket.send(JSON.stringify({ id, method, params }));
    return new Promise((resolve, reject) => this.#waiting.set(id, { resolve, reject }));
  }

  /** Returns the function that stops listening. */
  listen(listener: (event: GatewayEvent) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  close(): void {
    this.#socket.terminate();
  }
}

/** `undefined` if no gateway is listening. Throws if it is of another version. */
export async function connectToGateway(home: Home, version: string): Promise<GatewayClient | undefined> {
  if (!exists(socketFile(home))) return undefined;
  let client: GatewayClient | undefined;
  try {
    client = await withSocketPath(home, async (path) => {
      const options = {
        createConnection: () => net.connect(path),
        maxPayload: MAX_MESSAGE_BYTES,
        handshakeTimeout: GREETING_MS,
      };
      const socket = new WebSocket('ws://gateway/', { ...options, perMessageDeflate: false });
      socket.on('error', () => {});
      await once(socket, 'open');
      return new GatewayClient(socket);
    });
    await client.request('hello', { version });
    return client;
  } catch (cause) {
    client?.close();
    if (cause instanceof GatewayLost || hasCode(cause, 'ENOENT', 'ECONNREFUSED', 'ECONNRESET', 'EPIPE', 'ENOTSOCK'))
      return undefined;
    if (cause instanceof HermesError) throw cause;
    throw new HermesError(
      'failed',
      `The gateway at ${socketFile(home)} does not answer: ${(cause as Error).message}.`,
      {
        hint: 'Run `hermes gateway restart`.',
        cause,
      },
    );
  }
}
