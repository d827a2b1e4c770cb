/** The approvals and questions that are open in chats, each as a message with buttons. */
import { HermesError } from '../base/errors.js';
import { randomHex } from '../base/files.js';
import { nameOfTarget, type Target } from '../config/platforms.js';
import { CHAT_TIMEOUT_MS } from '../gateway/questions.js';
import type { Question } from '../lane/record.js';
import { block, bold, inSlot, type Outgoing, plain } from '../session/outbox.js';
import type { CommandContext } from '../tui/command-context.js';
import type { Shared } from './shared.js';

export interface OpenQuestion extends Question {
  chat: Target;
  /** Whose it is, unless it is of the chat's own conversation. */
  lane?: string;
  /** Passes the answer on. For an approval, that is `yes` or `no`. */
  settle(answer: string): unknown;
}

const LABEL_CHARS = 60;

/** What a button sends. It names its question, so it can never answer a later one. */
export const CHOICE = /^\/choose ([0-9a-f]+) (\d)$/;

const answersOf = ({ kind, choices }: Question): string[] => (kind === 'approval' ? ['yes', 'no'] : choices);

function bodyOf({ kind, text, reason, choices, lane }: OpenQuestion): Outgoing {
  if (kind === 'approval')
    return { spans: [bold(`${lane ?? 'This'} needs approval`), plain(`: ${reason}\n`), block(text)] };
  const listed = choices.map((choice, at) => `\n${at + 1}. ${choice}`).join('');
  return { spans: [bold(`${lane ?? 'The agent'} asks`), plain(`: ${text}${listed}`)] };
}

export class ChatQuestions {
  readonly #shared: Shared;
  readonly #open = new Set<OpenQuestion>();

  constructor(shared: Shared) {
    this.#shared = shared;
  }

  in(chat: Target): OpenQuestion[] {
    return [...this.#open].filter((one) => nameOfTarget(one.chat) === nameOfTarget(chat));
  }

  /** Those that have been delivered, since nobody can mean one that they have not seen. */
  shownIn(chat: Target, kind: Question['kind']): OpenQuestion[] {
    const isShown = ({ id }: Question): boolean =>
      Boolean(inSlot(this.#shared.store, chat, `question-${id}`)?.message_id);
    return this.in(chat).filter((one) => one.kind === kind && isShown(one));
  }

  /** After a restart, the same question is not sent again. */
  show(question: OpenQuestion): OpenQuestion {
    const { id, chat, kind, choices, lane } = question;
    const labels = kind === 'approval' ? ['Approve', 'Deny'] : choices;
    const buttons = labels.map((label, at) => ({
      label: [...label.trim()].slice(0, LABEL_CHARS).join('') || String(at + 1),
      text: `/choose ${id} ${at}`,
    }));
    const footer =
      kind === 'approval' ? undefined : lane ? 'Answer with /answer TEXT.' : 'Your next message answers it.';
    this.#shared.say(chat, { ...bodyOf(question), buttons, footer }, `question-${id}`);
    this.#open.add(question);
    return question;
  }

  /** Takes its buttons away. */
  close(question: OpenQuestion, footer = 'This is no longer open.'): void {
    if (this.#open.delete(question))
      this.#shared.say(question.chat, { ...bodyOf(question), footer }, `question-${question.id}`);
  }

  async answer(question: OpenQuestion, given: string, who: string): Promise<void> {
    const isApproval = question.kind === 'approval';
    const chosen = (/^\d$/.test(given) && question.choices[Number(given) - 1]) || given;
    const answer = isApproval ? (/^y/i.test(given) ? 'yes' : 'no') : chosen;
    this.close(
      question,
      isApproval ? `${answer === 'yes' ? 'Approved' : 'Denied'} by ${who}.` : `${who} answered: ${answer}`,
    );
    try {
      await question.settle(answer);
    } catch (error) {
      this.#open.add(question);
      this.close(question);
      throw error;
    }
  }

  choose(chat: Target, id: string, place: number, who: string): Promise<void> {
    const question = [...this.#open].find((one) => one.id === id && one.chat.platform === chat.platform);
    const answer = question && answersOf(question)[place];
    if (!question || answer === undefined) throw new HermesError('not-found', 'That is no longer open.');
    return this.answer(question, question.kind === 'approval' ? answer : String(place + 1), who);
  }

  /** For a command that has an agent work in some lane. */
  approverIn(chat: Target): NonNullable<CommandContext['approve']> {
    return ({ command, reason, lane = 'A lane' }, withdrawn) =>
      new Promise((resolve) => {
        const settle = (answer: string): void => resolve(answer === 'yes');
        const question = this.show({
          id: randomHex(16),
          kind: 'approval',
          text: command,
          reason,
          choices: [],
          chat,
          lane,
          settle,
        });
        const giveUp = (): void => {
          this.close(question);
          resolve(false);
        };
        withdrawn.addEventListener('abort', giveUp);
        setTimeout(giveUp, CHAT_TIMEOUT_MS).unref();
      });
  }
}
