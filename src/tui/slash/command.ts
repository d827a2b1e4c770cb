import { HermesError } from '../../base/errors.js';
import type { BusyMode } from '../../config/settings.js';
import type { Chat } from '../chat/chat.js';
import type { CommandContext, LiveContext, PlatformContext } from '../command-context.js';
import type { CommandOutline } from './outline.js';

/** Lines that are returned are made safe and printed. */
type Run<T> = (text: string, on: T) => readonly string[] | Promise<readonly string[]>;

export interface SlashCommand extends CommandOutline {
  /** It may run while a turn does. `at-once`: also while an earlier command is still at work. */
  midTurn: boolean | 'at-once';
  /** Needs no terminal, so it also runs as `hermes -z /NAME`. */
  headless?: Run<CommandContext>;
  /** It stands for this line, to which its text is added. */
  alias?: string;
  /** The line goes to the agent as it is, which then reads the skill. */
  isSkill?: boolean;
  /** If this gives a mode, a terminal sends its text as a prompt, and so sends it again after losing the gateway. */
  sendsAs?(text: string): BusyMode | undefined;
  /** Needs its session in the gateway, and runs at a terminal and in a platform's chat. */
  live?: Run<LiveContext>;
  /** What it does in a platform's chat, if that is something else. */
  onPlatform?: Run<PlatformContext>;
  /** What it does at a terminal, if that is something else. */
  attached?: Run<Chat>;
}

export const runsAtTerminal = (one: SlashCommand): boolean =>
  !one.onPlatform || Boolean(one.attached ?? one.live ?? one.headless);

export const runsOnPlatform = (one: SlashCommand): boolean =>
  Boolean(one.onPlatform ?? one.live ?? one.headless ?? one.alias);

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

/** Takes `--turn N` out of the text. */
export function withTurn(given: string): { text: string; turn?: number } {
  const [whole = '', turn] = /(?:^|\s)--turn[\s=]+([1-9]\d{0,8})(?=\s|$)/.exec(given) ?? [];
  return { text: given.replace(whole, ''), turn: turn ? Number(turn) : undefined };
}
