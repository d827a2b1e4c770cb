/** Questions to the user, one at a time. An answer is a line and Enter, so no key of a draft can be taken for one. */
import { printable, printableLine } from '../../base/text.js';
import type { GatewayClient } from '../../gateway/client.js';
import type { GatewayEvent } from '../../gateway/protocol.js';
import { paint } from '../../print/output.js';
import type { View } from '../view.js';

export interface Question {
  kind: 'approval' | 'question' | 'choice';
  /** Printed whole, and not yet safe. */
  text: string;
  prompt: string;
  /** Whatever does not match is an ordinary message. */
  takes: RegExp;
}

interface Pending extends Question {
  settle(answer?: string): void;
}

export const YES_OR_NO = /^(y(es)?|no?)$/i;

export class Questions {
  readonly #view: Pick<View, 'print' | 'refresh' | 'hasDraft'>;
  readonly #pending: Pending[] = [];
  /** What is being typed was begun before the open question came, and so is no answer to it. */
  isNewerThanDraft = false;

  constructor(view: Pick<View, 'print' | 'refresh' | 'hasDraft'>) {
    this.#view = view;
  }

  get open(): Pending | undefined {
    return this.#pending[0];
  }

  #show(): void {
    this.isNewerThanDraft = this.open !== undefined && this.#view.hasDraft;
    const lines = this.open?.text ? printable(this.open.text).trimEnd().split('\n') : [];
    this.#view.print(lines.map((line, at) => `${paint('yellow', at === 0 ? '?' : '│')} ${line}`));
    this.#view.refresh();
  }

  /** `undefined` if it is withdrawn. */
  ask(question: Question, withdrawn: AbortSignal): Promise<string | undefined> {
    if (withdrawn.aborted) return Promise.resolve(undefined);
    return new Promise((resolve) => {
      const withdraw = (): void => pending.settle();
      const pending: Pending = {
        ...question,
        settle: (answer) => {
          const at = this.#pending.indexOf(pending);
          this.#pending.splice(at, 1);
          withdrawn.removeEventListener('abort', withdraw);
          if (answer) this.#view.print([paint('dim', `→ ${printableLine(answer.slice(0, 200))}`)]);
          if (at === 0) this.#show();
          resolve(answer);
        },
      };
      withdrawn.addEventListener('abort', withdraw);
      if (this.#pending.push(pending) === 1) this.#show();
    });
  }

  async confirm(text: string, prompt: string, withdrawn: AbortSignal): Promise<boolean | undefined> {
    const answer = await this.ask({ kind: 'approval', text, prompt: `${prompt} [y/n]`, takes: YES_OR_NO }, withdrawn);
    return answer === undefined ? undefined : /^y/i.test(answer);
  }

  approve(
    { command, reason, lane }: { command: string; reason: string; lane?: string },
    withdrawn: AbortSignal,
  ): Promise<boolean | undefined> {
    return this.confirm(
      `${lane ? `[${lane}] ` : ''}This needs approval: ${reason}\n${command.replace(/^/gm, '  ')}`,
      'Run it?',
      withdrawn,
    );
  }

  /** Returns a listener that puts a session's questions to the user. One that gets no answer stays open for other viewers. */
  relay(client: GatewayClient, lane?: string): (event: GatewayEvent) => void {
    let over: AbortController | undefined;
    void client.closed.then(() => over?.abort());
    return (event) => {
      if (event.event === 'question-over') over?.abort();
      if (event.event !== 'approval' && event.event !== 'question') return;
      over = new AbortController();
      const answering =
        event.event === 'approval' ? this.approve({ ...event, lane }, over.signal) : this.#choose(event, over.signal);
      answering
        .then(
          (answer) =>
            answer !== undefined &&
            client.request('answer', {
              id: event.id,
              ...(typeof answer === 'string' ? { text: answer } : { approved: answer }),
            }),
        )
        .catch(() => {});
    };
  }

  async #choose(
    { text, choices }: { text: string; choices: string[] },
    withdrawn: AbortSignal,
  ): Promise<string | undefined> {
    const prompt = choices.length > 0 ? 'A number, or your own answer?' : 'Your answer?';
    const listed = [text, ...choices.map((choice, at) => `  ${at + 1}. ${choice}`)].join('\n');
    const answer = await this.ask({ kind: 'question', text: listed, prompt, takes: /\S/ }, withdrawn);
    return answer && ((/^\d$/.test(answer) && choices[Number(answer) - 1]) || answer);
  }
}
