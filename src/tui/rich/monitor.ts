/** The whole screen, for all lanes and background work: the table of `hermes status --watch`, with keys that act on it. */

import { diffLane, readLaneLog, steerLane, stopLane } from '../../api/lanes.js';
import { messageOf } from '../../base/errors.js';
import { duration, MB, printable, printableLine } from '../../base/text.js';
import { isBusy } from '../../lane/record.js';
import type { LaneInfo } from '../../lane/status.js';
import { fitLanes, watchLanes } from '../../print/lane-view.js';
import { paint } from '../../print/output.js';
import { paintDiff } from '../../print/reports.js';
import { openTurns } from '../../session/turns.js';
import { workspaceIfAny } from '../../worktree/workspace.js';
import type { Chat } from '../chat/chat.js';
import { matchesKey, type ProcessTerminal } from '../library.js';
import type { Controls } from '../view.js';
import { rule } from './dock.js';
import { moved, windowStart } from './list.js';
import { Pager } from './pager.js';
import { typedBy } from './picker.js';

const KEYS = [
  '↑↓ · enter log · d diff · s steer · x stop · a attach · esc back',
  '⏎ log d diff s steer x stop a attach',
];
const MOST_CHARS = 2 * MB;

/** What it cannot do is left out. */
interface Entry {
  name: string;
  line: string;
  lane?: LaneInfo;
  session?: string | null;
  steer?(text: string): Promise<unknown>;
  stop(): Promise<unknown>;
}

export class Monitor {
  readonly #chat: Chat;
  readonly #controls: Controls;
  readonly #terminal: ProcessTerminal;
  readonly #closing = new AbortController();
  #table = { heading: '', footer: '', entries: [] as Entry[] };
  /** By name, since rows come and go. */
  #chosen: string | undefined;
  #pager: Pager | undefined;
  #asking: { action: 'steer' | 'stop'; entry: Entry; typed: string } | undefined;
  #message = '';

  constructor(chat: Chat, controls: Controls, terminal: ProcessTerminal) {
    [this.#chat, this.#controls, this.#terminal] = [chat, controls, terminal];
  }

  /** Until it is closed. */
  async run(): Promise<void> {
    const { signal } = this.#closing;
    const closed = new Promise((resolve) => signal.addEventListener('abort', resolve));
    const options = { ...this.#chat.where, onNotice: undefined };
    const show = async (lanes: LaneInfo[], problem?: string): Promise<void> => {
      const [heading = '', ...rows] = await fitLanes(lanes, lanes, this.#terminal.columns - 2, problem);
      const entries = lanes.map((lane, at): Entry => {
        const { name, session_id: session } = lane;
        return {
          name,
          lane,
          session,
          line: rows[at] ?? '',
          steer: (text) => steerLane(name, text, options),
          stop: () => stopLane(name, options),
        };
      });
      this.#table = { heading: lanes.length > 0 ? heading : '', footer: rows.at(-1) ?? '', entries };
      this.#chat.view.refresh();
    };
    this.#chat.view.refresh();
    this.#attempt(async () => {
      const workspace = await workspaceIfAny(options, this.#chat.settings);
      if (workspace) await watchLanes(workspace, { signal, show });
    });
    await closed;
  }

  close(): void {
    this.#pager?.close();
    this.#closing.abort();
  }

  get #entries(): Entry[] {
    const chat = this.#chat;
    const backgroundTasks = chat.backgroundTasks.running
      .filter(({ tree }) => tree === null)
      .map(({ number, prompt, thread, steer, stop }): Entry => {
        return {
          name: `#${number}`,
          line: printableLine(`#${number}  ${prompt.slice(0, 200)}`),
          session: thread,
          steer,
          stop,
        };
      });
    const commands = chat.state.background.map(({ command, since }): Entry => {
      const stop = (): Promise<unknown> => chat.request('stop', { background: since });
      return { name: `$ ${command}`, line: printableLine(`$ ${command}  (${duration(Date.now() - since)})`), stop };
    });
    return [...this.#table.entries, ...backgroundTasks, ...commands];
  }

  #indexIn(entries: readonly Entry[]): number {
    const at = Math.max(
      0,
      entries.findIndex(({ name }) => name === this.#chosen),
    );
    this.#chosen = entries[at]?.name;
    return at;
  }

  #attempt(work: () => Promise<unknown>, done?: string): void {
    const tell = (message = this.#message): void => {
      this.#message = message;
      this.#chat.view.refresh();
    };
    work().then(
      () => tell(done),
      (error: unknown) => tell(messageOf(error)),
    );
  }

  onKey(key: string, pasted?: string): void {
    const typed = pasted === undefined ? typedBy(key) : undefined;
    const isBack = matchesKey(key, 'escape') || matchesKey(key, 'ctrl+c');
    this.#message = '';
    if (matchesKey(key, 'ctrl+t') || matchesKey(key, 'f6')) this.close();
    else if (this.#asking && isBack) this.#asking = undefined;
    else if (this.#asking) this.#answer(key, pasted ?? typed);
    else if (this.#pager && (isBack || typed === 'q')) this.#pager = void this.#pager.close();
    else if (this.#pager) this.#pager.onKey(key);
    else if (isBack || typed === 'q') this.close();
    else this.#act(key, typed);
  }

  #act(key: string, typed: string | undefined): void {
    const entries = this.#entries;
    const at = this.#indexIn(entries);
    const entry = entries[moved(key, at, entries.length) ?? at];
    if (!entry) return;
    this.#chosen = entry.name;
    const wants = matchesKey(key, 'enter') ? 'l' : typed?.toLowerCase();
    if (wants === 'x' || (wants === 's' && entry.steer))
      this.#asking = { action: wants === 'x' ? 'stop' : 'steer', entry, typed: '' };
    else if ((wants === 'l' || wants === 'd') && entry.lane) this.#read(entry.lane, wants === 'd');
    else if (wants === 'a' && this.#isOutOfReach(entry))
      this.#message = `${entry.name} is between turns, or is a subagent. Attach when it has ended.`;
    else if (wants === 'a' && entry.session) {
      this.close();
      this.#controls.send({ text: `/sessions ${entry.session}` });
    } else if (wants && 'ldsa'.includes(wants)) this.#message = `That cannot be done with ${entry.name}.`;
  }

  /** Its work is in no queue, so a prompt of ours would run beside it. */
  #isOutOfReach({ lane, session }: Entry): boolean {
    return Boolean(session && lane && isBusy(lane.state) && openTurns(this.#chat.store, session).length === 0);
  }

  #answer(key: string, typed: string | undefined): void {
    const asking = this.#asking;
    if (!asking) return;
    const { action, entry } = asking;
    if (action === 'stop' || matchesKey(key, 'enter')) this.#asking = undefined;
    if (action === 'stop' && typed?.toLowerCase() === 'y')
      this.#attempt(entry.stop, `${entry.name} is stopped, and its work stays.`);
    else if (action === 'steer' && matchesKey(key, 'enter') && asking.typed.trim())
      this.#attempt(
        async () =>
          entry.steer?.(asking.typed).catch((error: unknown) => {
            this.#chat.say(`Not sent to ${entry.name}: ${asking.typed}`);
            throw error;
          }),
        `${entry.name} has the message.`,
      );
    else asking.typed = matchesKey(key, 'backspace') ? asking.typed.replace(/.$/su, '') : asking.typed + (typed ?? '');
  }

  #read({ name, state }: LaneInfo, isDiff: boolean): void {
    const pager = new Pager(`${isDiff ? 'Diff' : 'Log'} of ${name}`, !isDiff);
    this.#pager = pager;
    const options = { ...this.#chat.where, onNotice: undefined };
    this.#attempt(async () => {
      if (isDiff) {
        const chunks: Buffer[] = [];
        let room = MOST_CHARS;
        await diffLane(name, { ...options, binary: false }, (chunk) => {
          if (room > 0) chunks.push(chunk);
          room -= chunk.length;
        });
        pager.lines = [
          ...paintDiff(Buffer.concat(chunks).toString() || 'No changes.'),
          ...(room < 0 ? ['… `hermes diff` has the rest.'] : []),
        ];
        return;
      }
      let log = '';
      await readLaneLog(name, { ...options, follow: isBusy(state), signal: pager.closed }, (text) => {
        log = (log + text).slice(-MOST_CHARS / 8);
        pager.lines = printable(log).trimEnd().split('\n');
        this.#chat.view.refresh();
      });
    });
  }

  draw(width: number, height: number): string[] {
    const room = Math.max(1, height - 3);
    const body = this.#pager?.draw(width, room) ?? this.#drawTable(room);
    const { action, entry, typed = '' } = this.#asking ?? {};
    const question =
      action === 'stop' ? `Stop ${entry?.name}? [y/N]` : action && `Steer ❯ ${typed.slice(-Math.max(10, width - 12))}▏`;
    const waiting = this.#chat.questions.open && 'A question is waiting. Esc goes back to it.';
    const notice = question || this.#message || waiting;
    const keys = this.#pager ? '↑↓ pgup pgdn home end · esc back' : (KEYS.find((one) => one.length <= width) ?? '');
    return [
      rule(width, paint('bold', printableLine(this.#pager?.title ?? 'Lanes and background work'))),
      ...Array.from({ length: room }, (_, row) => body[row] ?? ''),
      rule(width),
      notice ? paint('yellow', printableLine(notice)) : paint('dim', keys),
    ];
  }

  #drawTable(height: number): string[] {
    const [entries, { heading, footer }] = [this.#entries, this.#table];
    if (entries.length === 0) return ['  There are no lanes, and nothing in the background.'];
    const [at, room] = [this.#indexIn(entries), Math.max(1, height - 2)];
    const start = windowStart(at, entries.length, room);
    const rows = entries
      .slice(start, start + room)
      .map(({ line }, row) => `${start + row === at ? paint('cyan', '›') : ' '} ${line}`);
    return [`  ${heading}`, ...rows, `  ${footer}`];
  }
}
