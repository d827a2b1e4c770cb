/** What the gateway needs of a chat platform. A new platform is one file that implements this. */
import type { ChatAddress } from '../session/chats.js';
import type { Attachment } from '../session/inbox.js';
import type { Button, Span } from '../session/outbox.js';

export interface Incoming {
  /** The same each time that the platform delivers it. */
  id: string;
  /** `parent` is the chat that a thread is in. */
  chat: { id: string; type: ChatAddress['chat_type']; parent?: string };
  user: { id: string; name: string };
  /** Less the bot's own name. For a button, the text that it stands for. */
  text: string;
  attachments?: Attachment[];
}

export interface Listening {
  /** For what a person addresses to the bot. Acknowledge a message only once this has resolved, for then it is stored. */
  receive(message: Incoming): Promise<void>;
  onConnected(): void;
  /** For a platform that shows a menu of them. */
  commands: readonly { name: string; does: string }[];
  /** Kept across restarts, for this bot. */
  memory: { read<T>(): T | undefined; write(value: unknown): void };
  signal: AbortSignal;
}

/** As much as fits in one message. */
export interface Part {
  spans: Span[];
  buttons: Button[];
}

export interface Adapter {
  /** The most that the `measure` of a message's spans may add up to. */
  limit: number;
  measure(span: Span): number;
  /** Checks the credentials, and gives the bot's name. It is called before `listen`. */
  identify(): Promise<string>;
  /** Settles when the connection has ended, or `signal` has aborted. */
  listen(listening: Listening): Promise<void>;
  /** Gives the message's id. `key` is the same if it is sent again. */
  send(chat: string, part: Part, key: string): Promise<string>;
  edit(chat: string, message: string, part: Part): Promise<void>;
  sendFile(chat: string, file: { name: string; text: string }, key: string): Promise<void>;
  download(attachment: Attachment, signal: AbortSignal): Promise<Response>;
}

/** The platform has answered, and said no. After any other error, the same is tried again. */
export class Refusal extends Error {
  /** `undefined`: it would refuse again. */
  readonly retryAfterMs: number | undefined;

  constructor(message: string, retryAfterMs?: number) {
    super(message);
    this.retryAfterMs = retryAfterMs;
  }
}

export const REQUEST_TIMEOUT_MS = 30_000;

/** A token can be mended and a server can come back. Any other fault of the request stays one. */
export const isFinalStatus = (status: number): boolean =>
  status >= 400 && status < 500 && ![401, 408, 409, 429].includes(status);

/** Cuts a span where `pattern` matches, and says of each piece whether it is a match. The pattern has one group. */
export const piecesOf = (text: string, pattern: RegExp): { text: string; isMatch: boolean }[] =>
  text
    .split(pattern)
    .map((piece, at) => ({ text: piece, isMatch: at % 2 === 1 }))
    .filter((piece) => piece.text !== '');

export const WEB_ADDRESS = /(https?:\/\/[^\s<>`|]*[^\s<>`|.,;:!?)\]'"*])/;
