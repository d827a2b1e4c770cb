/** One client, on the gateway's side. */
import type { WebSocket } from 'ws';
import { isRecord, parseObject } from '../agent/messages.js';
import { HermesError, messageOf } from '../base/errors.js';
import { STANDING_KINDS } from '../session/standing.js';
import type { LiveSession, Viewer } from './live-session.js';
import {
  type GatewayEvent,
  type GatewayLoad,
  MAX_MESSAGE_BYTES,
  type Method,
  type Params,
  type Reply,
  type Result,
} from './protocol.js';
import type { Sessions } from './sessions.js';

export interface Services {
  version: string;
  sessions: Sessions;
  load(): GatewayLoad;
  wake(): Promise<void>;
}

export type Handlers = { [M in Method]: (params: Params<M>) => Result<M> | Promise<Result<M>> };

const isText = (value: unknown): boolean => typeof value === 'string' && value.trim() !== '';

function demand(holds: boolean, what: string): void {
  if (!holds) throw new HermesError('usage', `The gateway needs ${what}.`);
}

/** For one client, which may be in this process. */
export function handlersFor(send: Viewer['send'], { version, sessions, load, wake }: Services): Handlers {
  let viewing: { thread: string; opening: Promise<LiveSession> } | undefined;
  const viewer: Viewer = { canApprove: false, send };
  const inSession = async <T>(step: (live: LiveSession) => T | Promise<T>): Promise<T> => {
    if (!viewing) throw new HermesError('usage', 'No session is attached.');
    return step(await viewing.opening);
  };

  return {
    hello(client) {
      if (client.version === version) return null;
      throw new HermesError(
        'busy',
        `The running gateway is version ${version}, and this is version ${client.version}.`,
        {
          hint: 'Run `hermes gateway restart`, which interrupts its running turns.',
        },
      );
    },
    load,
    wake: () => wake().then(() => null),
    viewers: ({ thread }) => sessions.viewersOf(thread),
    async attach(attachment) {
      demand(!viewing && isText(attachment.thread) && isRecord(attachment.model ?? {}), 'one session, and its model');
      viewer.canApprove = attachment.canApprove === true;
      viewing = { thread: attachment.thread, opening: sessions.attach(viewer, attachment) };
      return (await viewing.opening).state;
    },
    submit(params) {
      demand(isText(params.prompt) && isText(params.key), 'a prompt and a key');
      return inSession((live) => live.submit(params));
    },
    stop: (params) => inSession((live) => live.stop(params)).then(() => null),
    answer: (params) => inSession((live) => live.answer(params)).then(() => null),
    reword(params) {
      demand(isText(params.prompt), 'a prompt');
      return inSession((live) => live.reword(params));
    },
    move: (params) => inSession((live) => live.move(params)),
    withdraw: (params) => inSession((live) => live.withdraw(params)),
    configure: (params) => inSession((live) => live.configure(params)).then(() => null),
    mcpTools: () => inSession((live) => live.mcpTools()),
    compress: ({ keep, focus }) => inSession((live) => live.compress({ keep, focus })),
    discard: () => inSession((live) => live.discard()),
    stand(params) {
      const { kind, text, everyMs } = params;
      const isTimed = kind === 'goal' || (Number.isSafeInteger(everyMs) && Number(everyMs) > 0);
      demand(
        STANDING_KINDS.includes(kind) && (text === undefined || (isText(text) && isTimed)),
        'a prompt and an interval',
      );
      return inSession((live) => live.stand(params)).then(() => null);
    },
    async detach(parting) {
      const thread = viewing?.thread;
      viewing = undefined;
      return thread === undefined ? null : sessions.detach(viewer, thread, parting);
    },
  };
}

export function serveClient(socket: WebSocket, services: Services): void {
  let greeted = false;
  const send = (message: GatewayEvent | Reply): void => {
    // A viewer that has stopped reading must not fill our memory. It can attach again.
    if (socket.bufferedAmount > MAX_MESSAGE_BYTES) socket.terminate();
    else if (socket.readyState === socket.OPEN) socket.send(JSON.stringify(message));
  };
  const handlers = handlersFor(send, services);
  socket.on('message', async (data) => {
    const { id, method, params } = parseObject(String(data)) ?? {};
    try {
      demand(
        typeof method === 'string' && Object.hasOwn(handlers, method) && isRecord(params),
        'a method that it knows',
      );
      demand(greeted || method === 'hello', 'a hello first');
      const result = handlers[method as Method](params as never);
      greeted = true;
      send({ id: Number(id), result: await result });
    } catch (error) {
      const { code = 'failed', hint } = error instanceof HermesError ? error : {};
      send({ id: Number(id), error: { code, message: messageOf(error), hint } });
    }
  });
  socket.on('error', () => socket.terminate());
  socket.on('close', () => void Promise.resolve(handlers.detach({})).catch(() => {}));
}
