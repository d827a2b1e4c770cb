/** A plain line prompt on a session in the gateway. Leaving never cancels a turn. */
import { HermesError, messageOf } from '../base/errors.js';
import { randomHex } from '../base/files.js';
import { count, printable, shellWord } from '../base/text.js';
import { GatewayLost } from '../gateway/client.js';
import { ensureGateway } from '../gateway/control.js';
import type { Attachment, GatewayEvent } from '../gateway/protocol.js';
import { RemoteSession, type Watching } from '../gateway/remote-session.js';
import { type Launch, type OpenSession, openSession, type SessionChoice } from '../lane/open-session.js';
import { askPrompt } from './ask.js';
import { INTERRUPTED, type Interrupts } from './interrupt.js';
import { complain, printValue, say, writeError } from './output.js';
import { runSlashCommand } from './slash-commands.js';
import { thisProgram } from './this-program.js';

const RECAP_CHARS = 2000;

/** Returns the exit code. */
export async function converseAtTerminal(
  options: SessionChoice & Watching,
  launch: Launch,
  interrupts: Interrupts,
): Promise<number> {
  const open = await openSession(options, { ...launch, source: 'interactive' });
  try {
    return await new Terminal(open, options, interrupts).run();
  } finally {
    open.cast.store.close();
  }
}

class Terminal {
  readonly #open: OpenSession;
  readonly #watching: Watching;
  readonly #interrupts: Interrupts;
  readonly #leaving = new AbortController();
  readonly #own = new Set<string>();
  /** Ends the reading of a prompt, so that something else can have the terminal. */
  #reading = new AbortController();
  #exitCode = 0;

  constructor(open: OpenSession, watching: Watching, interrupts: Interrupts) {
    this.#open = open;
    this.#interrupts = interrupts;
    this.#watching = {
      ...watching,
      approve: async (request, signal) => {
        this.#reading.abort();
        const approved = await watching.approve?.(request, AbortSignal.any([signal, this.#leaving.signal]));
        // A closed terminal is no answer.
        if (this.#leaving.signal.aborted || !process.stdin.readable) throw new Error('nobody answered');
        return approved ?? false;
      },
    };
  }

  async #attach(created?: Attachment['created']): Promise<RemoteSession> {
    const { client } = await ensureGateway(this.#open.home, thisProgram());
    client.listen((event) => this.#show(event));
    void client.closed.then(() => this.#reading.abort());
    return RemoteSession.attach(client, this.#open, this.#watching, created).catch((error: unknown) => {
      client.close();
      throw error;
    });
  }

  async #begin(): Promise<RemoteSession> {
    const { seat, cast, session } = this.#open;
    if (!seat) {
      this.#recap();
      return this.#attach();
    }
    try {
      return await seat.handOver((setupMarker) => this.#attach({ setupMarker }));
    } catch (error) {
      cast.store.deleteThread(session.thread);
      seat.neverStarted();
      await seat.end();
      throw error;
    }
  }

  #recap(): void {
    const { cast, session } = this.#open;
    const messages = cast.store.messages(session.id);
    say(`Resuming "${session.title ?? session.id}" (${count(messages.length, 'message')}), in ${session.cwd}.`);
    const asked = messages.findLastIndex(({ role }) => role === 'user');
    const answer = messages.slice(asked + 1).findLast(({ role, content }) => role === 'assistant' && content);
    const start = (text: string): string =>
      printable(text.length > RECAP_CHARS ? `${text.slice(0, RECAP_CHARS)}…` : text);
    if (asked >= 0)
      writeError(`You: ${start(messages[asked]?.content ?? '')}\n${answer ? `${start(answer.content)}\n` : ''}`);
  }

  #show(message: GatewayEvent): void {
    if (message.event === 'turn-start' && !this.#own.has(message.key))
      say(`Working on: ${message.prompt.slice(0, 200)}`);
    if (message.event !== 'turn-end') return;
    const { status, error, answer } = message.outcome;
    if (status === 'interrupted') say('Interrupted.');
    if (error) complain('error', error);
    if (answer) printValue(answer);
  }

  async run(): Promise<number> {
    let remote = await this.#begin();
    let waiting = false;
    const { signal: left } = this.#leaving;
    const leave = (): void => this.#leaving.abort();
    this.#interrupts.divert((name) => {
      if (name === 'SIGINT' && waiting) return void remote.client.request('stop', {}).catch(() => {});
      if (left.aborted && name === 'SIGINT') process.exit(INTERRUPTED);
      this.#exitCode = INTERRUPTED;
      leave();
    });
    if (this.#interrupts.signal.aborted) leave();
    const gone = new Promise((resolve) => left.addEventListener('abort', resolve));
    say('Type a prompt, or /help. Ctrl+C stops a turn, and Ctrl+D leaves.');

    const history: string[] = [];
    let unsent: { prompt: string; key: string } | undefined;
    let shownUnknown: number | undefined;
    while (!left.aborted) {
      try {
        if (remote.client.isClosed) throw new GatewayLost();
        if (unsent) await remote.client.request('submit', unsent);
        unsent = undefined;
        const [first] = remote.state.turns;
        waiting = first !== undefined && first.status !== 'unknown';
        if (waiting) {
          await Promise.race([remote.changed(), gone]);
          continue;
        }
        if (first && first.id !== shownUnknown) {
          shownUnknown = first.id;
          complain(
            'warning',
            `The process that ran "${first.prompt}" died, and how far it got is unknown. Check, then type /discard.`,
          );
        }
        this.#reading = new AbortController();
        const line = await askPrompt(history, AbortSignal.any([left, this.#reading.signal]));
        if (line === undefined && !this.#reading.signal.aborted) leave();
        const lines =
          line === undefined ? [] : await runSlashCommand(line, { remote, store: this.#open.cast.store, quit: leave });
        for (const text of lines ?? []) say(text);
        if (line !== undefined && !lines) unsent = { prompt: line, key: randomHex(24) };
        if (unsent) this.#own.add(unsent.key);
        if (unsent && first) say('It is queued behind that turn.');
      } catch (error) {
        if (remote.client.stopping) {
          say('The gateway was stopped.');
          return this.#farewell(1);
        }
        if (error instanceof GatewayLost) {
          say('The gateway went away. Starting it again.');
          remote = await this.#attach();
          continue;
        }
        unsent = undefined;
        complain('error', [messageOf(error), error instanceof HermesError && error.hint].filter(Boolean).join(' '));
      }
    }
    const { turns, standing } = remote.state;
    const closed = await remote.detach().catch(() => null);
    const goesOn = turns.length + standing.length > 0 && turns[0]?.status !== 'unknown';
    if (!closed) say(goesOn ? 'Detached. Its work goes on in the gateway.' : 'Detached.');
    return this.#farewell(this.#exitCode);
  }

  #farewell(exitCode: number): number {
    const { cast, session, home } = this.#open;
    const id = cast.store.tipOf(session.thread)?.id;
    if (id) say(`Resume with: hermes ${home.profile ? `-p ${shellWord(home.profile)} ` : ''}--resume ${id}`);
    return exitCode;
  }
}
