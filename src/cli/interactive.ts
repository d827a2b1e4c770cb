/** A plain line prompt on a session in the gateway. Leaving never cancels a turn. */
import { HermesError, messageOf } from '../base/errors.js';
import { randomHex } from '../base/files.js';
import { count, printable, shellWord } from '../base/text.js';
import { GatewayLost } from '../gateway/client.js';
import { ensureGateway } from '../gateway/control.js';
import type { Attachment, GatewayEvent } from '../gateway/protocol.js';
import { RemoteSession, type Watching } from '../gateway/remote-session.js';
import { type Launch, type OpenSession, openSession, type SessionChoice } from '../lane/open-session.js';
import { INTERRUPTED, type Interrupts } from './interrupt.js';
import { LineEditor } from './line-editor.js';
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

const isAtWork = ({ state }: RemoteSession): boolean => state.turns.length > 0 && state.turns[0]?.status !== 'unknown';

class Terminal {
  readonly #open: OpenSession;
  readonly #watching: Watching;
  readonly #interrupts: Interrupts;
  readonly #own = new Set<string>();
  /** What was typed and has not been dealt with. A prompt keeps its key, so that it can be sent again safely. */
  readonly #typed: { text: string; key: string }[] = [];
  #editor: LineEditor | undefined;
  #question: ((approved: boolean) => void) | undefined;
  #wake: () => void = () => {};
  #leaving = false;
  #exitCode = 0;

  constructor(open: OpenSession, { onEvent, onNotice }: Watching, interrupts: Interrupts) {
    this.#open = open;
    this.#interrupts = interrupts;
    this.#watching = {
      onEvent: (event) => this.#write(() => onEvent?.(event)),
      onNotice: (notice) => this.#write(() => onNotice?.(notice)),
      // A terminal that closes gives no answer, and the question stays open for another.
      approve: ({ command, reason }, withdrawn) =>
        new Promise((resolve) => {
          const settle = (approved: boolean): void => {
            if (this.#question === settle) this.#question = undefined;
            resolve(approved);
            this.#wake();
          };
          withdrawn.addEventListener('abort', () => settle(false));
          this.#write(() => writeError(printable(`\n    ${command}\n${reason}\n`)));
          this.#question = settle;
          this.#wake();
        }),
    };
  }

  #write(write: () => void): void {
    if (this.#editor) this.#editor.above(write);
    else write();
  }

  async #attach(created?: Attachment['created']): Promise<RemoteSession> {
    const { client } = await ensureGateway(this.#open.home, thisProgram());
    client.listen((event) => {
      if (event.event === 'turn-start' || event.event === 'turn-end') this.#write(() => this.#show(event));
      this.#wake();
    });
    void client.closed.then(() => this.#wake());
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

  #leave(): void {
    this.#leaving = true;
    this.#wake();
  }

  #onText(text: string): void {
    // Anything longer was meant as a prompt, begun before the question came.
    if (this.#question && /^(y(es)?|no?|)$/i.test(text.trim())) this.#question(/^y/i.test(text.trim()));
    else if (text.trim()) this.#typed.push({ text, key: randomHex(24) });
    this.#wake();
  }

  async run(): Promise<number> {
    let remote = await this.#begin();
    this.#interrupts.divert((name) => {
      if (name === 'SIGINT' && isAtWork(remote) && !this.#leaving)
        return void remote.client.request('stop', {}).catch(() => {});
      if (this.#leaving && name === 'SIGINT') process.exit(INTERRUPTED);
      this.#exitCode = INTERRUPTED;
      this.#leave();
    });
    if (this.#interrupts.signal.aborted) this.#leave();
    say('Type a prompt, or /help. Ctrl+C stops a turn, and Ctrl+D leaves.');
    const editor = new LineEditor({ onText: (text) => this.#onText(text), onEnd: () => this.#leave() });
    this.#editor = editor;
    try {
      while (!(await this.#converse(remote, editor))) {
        if (remote.client.stopping) {
          this.#write(() => say('The gateway was stopped.'));
          this.#exitCode = 1;
          break;
        }
        this.#write(() => say('The gateway went away. Starting it again.'));
        remote = await this.#attach();
      }
      editor.setPrompt('');
      const { turns, standing } = remote.state;
      const closed = remote.client.isClosed || (await remote.detach().catch(() => null));
      const goesOn = turns.length + standing.length > 0 && turns[0]?.status !== 'unknown';
      if (!closed) this.#write(() => say(goesOn ? 'Detached. Its work goes on in the gateway.' : 'Detached.'));
    } finally {
      for (const text of [...this.#typed.map((one) => one.text), editor.close()])
        if (text) writeError(`Not sent: ${printable(text)}\n`);
    }
    return this.#farewell(this.#exitCode);
  }

  /** True once the user leaves, and false if the connection ends first. */
  async #converse(remote: RemoteSession, editor: LineEditor): Promise<boolean> {
    let shownUnknown: number | undefined;
    while (!remote.client.isClosed) {
      const [[typed], [first]] = [this.#typed, remote.state.turns];
      if (typed) {
        if (!(await this.#handle(remote, typed))) return false;
        this.#typed.shift();
        continue;
      }
      if (this.#leaving) return true;
      if (first?.status === 'unknown' && first.id !== shownUnknown) {
        shownUnknown = first.id;
        this.#write(() =>
          complain(
            'warning',
            `The process that ran "${first.prompt}" died, and how far it got is unknown. Check, then type /discard.`,
          ),
        );
      }
      editor.setPrompt(this.#question ? 'Run it? [y/N] ' : isAtWork(remote) ? '' : '> ');
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
      });
    }
    return false;
  }

  /** False if it has to be tried again on a new connection. */
  async #handle(remote: RemoteSession, { text, key }: { text: string; key: string }): Promise<boolean> {
    try {
      const isBehind = remote.state.turns.length > 0;
      let lines = await runSlashCommand(text, { remote, store: this.#open.cast.store, quit: () => this.#leave() });
      if (!lines) {
        this.#own.add(key);
        await remote.client.request('submit', { prompt: text, key });
        lines = isBehind ? ['It is queued behind that turn.'] : [];
      }
      for (const line of lines) this.#write(() => say(line));
    } catch (error) {
      if (error instanceof GatewayLost || remote.client.stopping) return false;
      this.#write(() =>
        complain('error', [messageOf(error), error instanceof HermesError && error.hint].filter(Boolean).join(' ')),
      );
    }
    return true;
  }

  #farewell(exitCode: number): number {
    const { cast, session, home } = this.#open;
    const id = cast.store.tipOf(session.thread)?.id;
    if (id) say(`Resume with: hermes ${home.profile ? `-p ${shellWord(home.profile)} ` : ''}--resume ${id}`);
    return exitCode;
  }
}
