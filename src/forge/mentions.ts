/** The issues that a prompt names: `#12`, `OWNER/NAME#12`, or a link. This loads nothing, since every prompt goes through it. */
import { withoutData } from '../base/markup.js';

export interface Mention {
  /** As it is written. */
  text: string;
  number: number;
  repo?: string;
  /** For a link: its repository's page. */
  page?: string;
  /** The prompt asks for it to be resolved, and does not merely point to it. */
  isTask: boolean;
}

const NUMBER = String.raw`[1-9]\d{0,8}`;
const LINK = String.raw`(https?://[^\s/<>]+(?:/[\w.-]+){2,5}?)/(?:issues|pulls?)/(${NUMBER})(?!\w)[^\s<>)]*`;
const SHORT = String.raw`(?<![\w&$#/.=-])([\w.-]{1,100}/[\w.-]{1,100})?#(${NUMBER})(?![\w-])`;
const MENTION = new RegExp(`${LINK}|${SHORT}`, 'g');
const CODE = /(```|~~~)[\s\S]*?(\1|$)|`[^`\n]*`/g;
const COLOUR = /(colou?r|background|fill|stroke|solid)\W{1,3}((to|is) )?$/i;
const VERB = 'fix(es)?|close[sd]?|resolve[sd]?|solve|implement|address|handle|do|work on';
const FILLER = new RegExp(
  String.raw`\b(${VERB}|please|issues?|bugs?|tickets?|pr|pull requests?|github|gitea|the|this|in|and|see|look at|review)\b`,
  'gi',
);
const ASKS = new RegExp(
  String.raw`\b(${VERB})\b\W*((the|github|gitea|issues?|bugs?|tickets?|and|[\w./-]*#\d+)\W+)*$`,
  'i',
);

/** Whether anything would be left to go on, were its issues not to be read. */
export function saysMore(prompt: string): boolean {
  const rest = prompt.slice(0, 2000).replace(MENTION, ' ').replace(FILLER, ' ');
  return (
    [...new Intl.Segmenter(undefined, { granularity: 'word' }).segment(rest)].filter(({ isWordLike }) => isWordLike)
      .length >= 2
  );
}

/** Each once. Code, and text that is marked as data, mention nothing. */
export function mentionsIn(prompt: string): Mention[] {
  if (!/#\d|\/(issues|pulls?)\/\d/.test(prompt)) return [];
  const prose = withoutData(prompt).replace(CODE, ' ');
  const [found, isBare] = [new Map<string, Mention>(), !saysMore(prose)];
  for (const { 0: text, 1: page, 2: linked, 3: repo, 4: short, index } of prose.matchAll(MENTION)) {
    const [before, number] = [prose.slice(Math.max(0, index - 200), index), Number(linked ?? short)];
    const key = `${page ?? repo}#${number}`;
    const isTask = isBare || ASKS.test(before) || before.trim() === '' || found.get(key)?.isTask === true;
    if (page || !COLOUR.test(before)) found.set(key, { text, number, repo, page, isTask });
  }
  return [...found.values()];
}
