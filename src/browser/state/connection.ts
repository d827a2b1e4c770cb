/** The tab's one connection. It opens again by itself, and the server then tells it everything anew. */

import type { Methods } from '../../dashboard/connection.js';
import type { LoggedEvent, Reply, Update } from '../../dashboard/protocol.js';
import { afterUpdate, change } from './store.js';

export type Args<M extends keyof Methods> = Parameters<Methods[M]>[0];
export type Result<M extends keyof Methods> = Awaited<ReturnType<Methods[M]>>;

const KEY = 'hermes-key';
const RETRY_MS = 1000;
/** The server says something every five seconds. */
const SILENCE_MS = 20_000;

const waiting = new Map<number, { resolve(result: unknown): void; reject(error: Error): void }>();
let socket: WebSocket | undefined;
let lastId = 0;
let followed: { tag: number; onEvents(events: LoggedEvent[]): void } | undefined;

function hear(message: Update | Reply): void {
  if (message.type === 'reply') {
    const asker = waiting.get(message.id);
    waiting.delete(message.id);
    if ('result' in message) asker?.resolve(message.result);
    else asker?.reject(new Error([message.problem.message, message.problem.hint].filter(Boolean).join(' ')));
  } else if (message.type === 'log') {
    if (message.tag === followed?.tag) followed.onEvents(message.events);
  } else if (message.type !== 'alive') change((state) => afterUpdate(state, message));
}

function open(): void {
  // Read each time, since another tab may have been given a newer one.
  const own = new WebSocket(`ws://${location.host}/live?key=${localStorage.getItem(KEY) ?? ''}`);
  const over = new AbortController();
  let [silence, hasOpened] = [0, false];
  const lose = async (): Promise<void> => {
    over.abort();
    clearTimeout(silence);
    own.close();
    socket = undefined;
    for (const { reject } of waiting.values())
      reject(new Error('The connection was lost before an answer came. Look before you try again.'));
    waiting.clear();
    // A browser does not say why a socket was turned away.
    const isThere =
      !hasOpened &&
      (await fetch('/icon.svg', { method: 'HEAD' }).then(
        () => true,
        () => false,
      ));
    change(() => ({ link: isThere ? 'refused' : 'lost' }));
    setTimeout(open, RETRY_MS);
  };
  const { signal } = over;
  const onMessage = ({ data }: MessageEvent<string>): void => {
    [socket, hasOpened] = [own, true];
    clearTimeout(silence);
    silence = window.setTimeout(lose, SILENCE_MS);
    hear(JSON.parse(data));
  };
  own.addEventListener('message', onMessage, { signal });
  own.addEventListener('close', lose, { signal });
  window.addEventListener('offline', lose, { signal });
}

export function connect(): void {
  const key = document.querySelector<HTMLMetaElement>('meta[name="key"]')?.content;
  if (key) localStorage.setItem(KEY, key);
  // The token should stay out of screenshots and the history.
  history.replaceState(null, '', `/${location.hash}`);
  open();
}

export function call<M extends keyof Methods>(method: M, args: Args<M>): Promise<Result<M>> {
  return new Promise((resolve, reject) => {
    const id = ++lastId;
    const request = JSON.stringify({ id, method, args });
    if (!socket) throw new Error('There is no connection, so nothing was sent.');
    if (new Blob([request]).size > 2e6) throw new Error('That is more than the 2 MB that can be sent at once.');
    waiting.set(id, { resolve: resolve as (result: unknown) => void, reject });
    socket.send(request);
  });
}

/** For a button: a refusal is shown as a notice. Says whether it was taken. */
export function act<M extends keyof Methods>(method: M, args: Args<M>): Promise<boolean> {
  return call(method, args).then(
    () => true,
    ({ message }: Error) => {
      change(({ refusals }) => ({ refusals: [...new Set([...refusals, message])].slice(-3) }));
      return false;
    },
  );
}

/** Gives a lane's events, from its start and as they come. Returns the function that ends this. */
export function follow(repo: string, name: string, onEvents: (events: LoggedEvent[]) => void): () => void {
  const own = { tag: ++lastId, onEvents };
  followed = own;
  call('follow', { wanted: { repo, name, tag: own.tag } }).catch(() => {});
  return () => void (followed === own && call('follow', {}).catch(() => {}));
}
