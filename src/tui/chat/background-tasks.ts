/** `/bg` tasks. Each is a session of its own in the gateway, so it goes on when this terminal leaves. */
import { randomHex } from '../../base/files.js';
import type { OpenSession } from '../../conversation/open-session.js';
import type { GatewayEvent } from '../../gateway/protocol.js';
import type { Notice } from '../../worktree/workspace.js';
import type { Link } from './link.js';
import type { Questions } from './questions.js';
import { answerRows } from './rows.js';

export interface BackgroundTask {
  number: number;
  prompt: string;
  thread: string;
  tree: string | null;
  steer(text: string): Promise<unknown>;
  stop(): Promise<unknown>;
  /** Stops watching it. */
  forget(): void;
}

interface TaskListeners {
  questions: Questions;
  print(lines: string[]): void;
  onNotice(notice: Notice): void;
  onEnd(): void;
}

export class BackgroundTasks {
  running: BackgroundTask[] = [];
  readonly #listening: TaskListeners;
  #started = 0;

  constructor(listening: TaskListeners) {
    this.#listening = listening;
  }

  async start({ session }: OpenSession, { remote, follow }: Link, prompt: string): Promise<BackgroundTask> {
    const { questions, print, onNotice, onEnd } = this.#listening;
    const { client } = remote;
    const [number, key] = [++this.#started, randomHex(24)];
    const name = `background #${number}`;
    const drop = (): boolean => {
      const was = this.running.includes(task);
      this.running = this.running.filter((one) => one !== task);
      return was;
    };
    const task: BackgroundTask = {
      ...{ number, prompt, thread: session.thread, tree: session.tree },
      steer: (text) => client.request('submit', { prompt: text, key: randomHex(24), mode: 'steer' }),
      stop: () => client.request('stop', {}),
      forget: () => void (drop() && client.close()),
    };
    const relay = questions.relay(client, name);
    follow((event: GatewayEvent) => {
      relay(event);
      if (event.event === 'notice' && event.notice.level !== 'progress') onNotice(event.notice);
      if (event.event !== 'turn-end' || event.key !== key) return;
      const { answer, error, status } = event.outcome;
      drop();
      onEnd();
      if (answer) print(['', ...answerRows(answer, name)]);
      else onNotice({ level: 'warning', message: `The ${name} task ended as ${status}. ${error ?? ''}`.trim() });
      remote.detach().catch(() => {});
    });
    void client.closed.then(
      () =>
        drop() &&
        onNotice({
          level: 'warning',
          message: `Lost sight of ${name}. \`/sessions ${session.id}\` shows how it stands.`,
        }),
    );
    this.running.push(task);
    await client.request('submit', { prompt, key }).catch((error: unknown) => {
      task.forget();
      throw error;
    });
    return task;
  }
}
