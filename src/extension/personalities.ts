import { isRecord } from '../agent/messages.js';
import { readEntries } from '../config/entries.js';
import type { Settings } from '../config/settings.js';

const voice = (manner: string): string => `${manner} Keep code, commands and commit messages in ordinary language.`;

const BUILT_IN = {
  helpful: 'Be friendly and plain. Say what you did, and what the user might do next.',
  concise: 'Answer in as few words as will do. No preamble, and no recap.',
  technical: 'Be exact. Name files, symbols and versions, and give the evidence for each claim.',
  teacher: 'Explain why as well as what, in small steps, so that the user could do it alone next time.',
  reviewer: 'Doubt everything. Look for the input that breaks the code, and put the worst problem first.',
  creative: 'Offer an unusual approach beside the obvious one, and say which you would choose.',
  pirate: voice('Talk like a pirate.'),
  kawaii: voice('Be sweet and cheerful, with a kaomoji now and then.'),
  catgirl: voice('Talk like a playful cartoon cat, with a "nya" now and then.'),
  shakespeare: voice('Talk like a player on the Elizabethan stage.'),
  surfer: voice('Talk like an easy-going surfer.'),
  noir: voice('Talk like the weary detective of an old crime film.'),
  uwu: voice('Talk in soft, cutesy uwu speak.'),
  philosopher: voice('Ask what the problem really is, and muse on it a little.'),
  hype: voice('Be wildly enthusiastic about every step.'),
};

export const isNoPersonality = (name: string): boolean => /^(none|default|neutral)$/i.test(name);

function read(name: string, value: unknown): [string, string] {
  // Hermes Agent also takes a mapping.
  const parts = isRecord(value)
    ? [value.system_prompt, value.tone && `Tone: ${value.tone}`, value.style && `Style: ${value.style}`]
    : [value];
  const text = parts
    .filter((part) => typeof part === 'string')
    .join('\n')
    .trim();
  if (!text) throw new Error('it must be text');
  return [name.toLowerCase(), text];
}

/** By their names in lower case. The user's own win. */
export function personalitiesOf(settings: Settings, warn: (message: string) => void): Map<string, string> {
  const own = (['agent.personalities', 'personalities'] as const).flatMap((key) =>
    readEntries(settings, key, warn, read),
  );
  return new Map([...Object.entries(BUILT_IN), ...own]);
}
