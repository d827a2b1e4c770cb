import { HermesError } from '../../base/errors.js';
import type { Chat } from '../chat/chat.js';
import type { Desk } from '../desk.js';

/** Lines that are returned are made safe and printed. */
type Run<T> = (text: string, on: T) => readonly string[] | Promise<readonly string[]>;

export interface SlashCommand {
  /** One word or two, in lower case. */
  name: string;
  args?: string;
  does: string;
  /** Offered as completions. */
  choices?: readonly string[];
  /** It may run while a turn does. `at-once`: also while an earlier command is still at work. */
  midTurn: boolean | 'at-once';
  /** Needs no terminal, so it also runs as `hermes -z /NAME`. */
  headless?: Run<Desk>;
  /** What it does at a terminal, if that is something else. */
  attached?: Run<Chat>;
}

export const usageOf = ({ name, args }: Pick<SlashCommand, 'name' | 'args'>): string =>
  `/${name}${args ? ` ${args}` : ''}`;

/** The dispatcher adds the command's usage. */
export class Misuse extends HermesError {
  constructor(problem = '') {
    super('usage', problem);
  }
}

export function oneOf<T extends string>(choices: readonly T[], text: string): T {
  const choice = choices.find((one) => one === text.toLowerCase());
  if (choice) return choice;
  throw new Misuse(`"${text.slice(0, 40)}" is none of ${choices.join(', ')}.`);
}

/** Splits words into the flags that are `known` and the rest. */
export function withFlags<T extends string>(text: string, ...known: T[]): { flags: Set<T>; words: string[] } {
  const all = text.match(/\S+/g) ?? [];
  return {
    flags: new Set(all.filter((word) => word.startsWith('-')).map((word) => oneOf(known, word))),
    words: all.filter((word) => !word.startsWith('-')),
  };
}
