/** Commands about the running turn, the queue, and work on the side. */

import { asNarrative } from '../../agent/history.js';
import { HermesError } from '../../base/errors.js';
import { count, duration, IMAGE_MARKER, MINUTE_MS, parseDuration } from '../../base/text.js';
import { BUSY_MODES } from '../../config/settings.js';
import { flagsLike } from '../../conversation/agent-settings.js';
import { redactorOfSession } from '../../conversation/context.js';
import { type FixedSettings, fixedSettingsOf } from '../../conversation/fixed-settings.js';
import { openSession } from '../../conversation/open-session.js';
import { contextOf } from '../../session/figures.js';
import type { Standing } from '../../session/standing.js';
import type { Chat } from '../chat/chat.js';
import { enter } from '../chat/link.js';
import { YES_OR_NO } from '../chat/questions.js';
import { answerRows } from '../chat/rows.js';
import { VERBOSITIES } from '../chat/transcript.js';
import { type LiveContext, type PlatformContext, sessionAt } from '../command-context.js';
import { Misuse, oneOf, type SlashCommand } from './command.js';

async function stop(_: string, chat: Chat): Promise<string[]> {
  const { task, isAtWork, state } = chat;
  if (task) task.stop.abort(new Error('Stopped.'));
  else if (isAtWork || state.background.length > 0) await chat.request('stop', {});
  else
    return [
      chat.backgroundTasks.running.length > 0
        ? 'Only background tasks are running. Stop one in the monitor: Ctrl+T.'
        : 'Nothing is running.',
    ];
  return [];
}

function answering(
  kind: 'approval' | 'question',
  unsaid = '',
): Pick<SlashCommand, 'midTurn' | 'attached' | 'onPlatform'> {
  const checked = (given: string): string => {
    // Hermes Agent has other words for the choice.
    const text = kind === 'approval' ? given.replace(/^once$/i, 'yes').replace(/^deny$/i, 'no') : given;
    if (kind === 'approval' ? text && !YES_OR_NO.test(text) : !text) throw new Misuse();
    return text || unsaid;
  };
  return {
    midTurn: 'at-once',
    attached(text, { questions: { open } }) {
      if (open?.kind !== kind) throw new HermesError('usage', `No ${kind} is waiting.`);
      open.settle(checked(text));
      return [];
    },
    onPlatform(text, context) {
      context.answer(kind, checked(text));
      return [];
    },
  };
}

function busy(text: string, context: LiveContext, sender = 'a message'): string[] {
  if (!/^(status)?$/i.test(text)) context.busyMode = oneOf(BUSY_MODES, text);
  return [`During a turn, ${sender} will ${context.busyMode}.`];
}

async function backgroundOnPlatform(prompt: string, context: PlatformContext): Promise<string[]> {
  if (!prompt) throw new Misuse();
  const tree = await context.startInBackground(prompt);
  return [`Started${tree ? ` in the tree ${tree}` : ''}. Its answer comes here.`];
}

/** Any other text after `/queue` is a prompt. */
const QUEUE_ACTION = /^(list|clear|rm|edit|move|(rm|edit)\s+\d+(\s.*)?|move\s+\d+(\s+\d+)?)?$/is;

async function queue(text: string, chat: LiveContext): Promise<string[]> {
  const queued = chat.state.turns.filter(({ status }) => status === 'queued');
  const [, verb, number, prompt] = /^(rm|edit|move)\s+(\d+)(?:\s+(.+))?$/is.exec(text) ?? [];
  if (/^(list)?$/i.test(text))
    return queued.length > 0 ? queued.map((turn, at) => `${at + 1}. ${turn.prompt}`) : ['The queue is empty.'];
  if (verb ? /rm/i.test(verb) === (prompt !== undefined) : !/^clear$/i.test(text)) throw new Misuse();
  const keyOf = (place: string | undefined): string => {
    const turn = queued[Number(place) - 1];
    if (turn) return turn.key;
    throw new Misuse(`The queue has ${count(queued.length, 'prompt')}.`);
  };
  if (/move/i.test(verb ?? ''))
    return [
      (await chat.request('move', { key: keyOf(number), to: keyOf(prompt) }))
        ? 'Moved it.'
        : 'Not moved: one had already started.',
    ];
  const keys = verb ? [keyOf(number)] : queued.map(({ key }) => key);
  const done: boolean[] = [];
  const images = queued[Number(number) - 1]?.prompt.match(IMAGE_MARKER) ?? [];
  const reworded = [prompt, ...images.filter((marker) => !prompt?.includes(marker))].join('\n');
  for (const key of keys)
    done.push(await (prompt ? chat.request('reword', { key, prompt: reworded }) : chat.request('withdraw', { key })));
  const changed = done.filter(Boolean).length;
  return [
    `${prompt ? 'Changed' : 'Removed'} ${count(changed, 'prompt')}.${changed < done.length ? ' One had already started.' : ''}`,
  ];
}

async function background(prompt: string, chat: Chat): Promise<string[]> {
  if (!prompt) throw new Misuse();
  const [session, { where }] = [sessionAt(chat), chat];
  const place = session.repo ? { worktree: true } : { worktree: false, repo: undefined, dir: session.cwd };
  const open = await openSession(
    { ...where, ...(await chat.model()), ...flagsLike(fixedSettingsOf(session) as FixedSettings), ...place },
    { source: 'background', onCreated: chat.setting.launch.onCreated },
  );
  const { number, tree } = await chat.backgroundTasks.start(
    open,
    await enter(open, chat.linking).finally(() => open.context.store.close()),
    prompt,
  );
  return [`Started background #${number}${tree ? ` in the tree ${tree}` : ''}. Ctrl+T watches it.`];
}

const ASIDE = `Below is a conversation between a user and a coding agent, and then a question that the user asks on the \
side. Answer only that question, briefly, from the conversation and what you know. You have no tools.`;

async function aside(question: string, chat: Chat): Promise<string[]> {
  if (!question) throw new Misuse();
  const { askOnce } = await import('../../agent/one-reply.js');
  const [session, model] = [sessionAt(chat), await chat.model()];
  const redact = await redactorOfSession({ ...chat.open.context, model }, session.dir);
  const text = `${asNarrative(chat.store.lastMessages(session.id, 200), contextOf(chat.store, session, chat.settings))}\n\n[The question] ${question}`;
  const signal = AbortSignal.any([chat.leaving.signal, AbortSignal.timeout(5 * MINUTE_MS)]);
  chat.inBackground(
    askOnce(model, {
      system: ASIDE,
      text,
      redact,
      signal,
      spend: (usage) => chat.store.charge(session.id, usage),
    }).then((answer) => chat.print(answerRows(answer, 'by the way'))),
  );
  return [];
}

function standing(kind: Standing['kind'], does: string): SlashCommand {
  const live = async (given: string, chat: LiveContext): Promise<string[]> => {
    const present = chat.state.standing.find((one) => one.kind === kind);
    if (/^(status)?$/i.test(given)) {
      if (!present) return [`There is no ${kind}.`];
      return [
        `${present.turns_left === null ? `Every ${duration(present.every_ms)}` : `With ${count(present.turns_left, 'turn')} left`}: ${present.text}`,
      ];
    }
    if (/^(off|stop|clear)$/i.test(given))
      return chat.request('stand', { kind }).then(() => [`There is now no ${kind}.`]);
    const [, amount, text] =
      (kind === 'goal' ? /^(?:--turns[\s=]+([1-9]\d{0,3})\s+)?(?!--turns)(\S.*)/is : /^(\S+)\s+(.+)/s).exec(given) ??
      [];
    const [everyMs, turns] =
      kind === 'goal' ? [0, Number(amount ?? chat.settings.goalTurns)] : [parseDuration(amount ?? '')];
    if (!text || everyMs === undefined)
      throw new Misuse(kind === 'goal' ? 'A budget is 1 to 9999 turns.' : 'An interval reads like 90s, 10m or 1h30m.');
    await chat.request('stand', { kind, text, everyMs, turns });
    return [
      `The ${kind} goes on after you leave${turns ? `, for at most ${count(turns, 'turn')}` : ''}. End it with /${kind} off.`,
    ];
  };
  return {
    name: kind,
    args: `[${kind === 'goal' ? '[--turns N] TEXT' : 'INTERVAL PROMPT'} | off]`,
    does,
    midTurn: true,
    live,
  };
}

export const TURN_COMMANDS: SlashCommand[] = [
  {
    name: 'stop',
    does: 'stop the turn, its commands and its goal',
    midTurn: 'at-once',
    attached: stop,
    onPlatform: async (_, context) => ((await context.stop()) ? [] : ['Nothing is running.']),
  },
  {
    name: 'approve',
    args: '[yes | no]',
    does: 'answer the approval that is waiting',
    choices: ['yes', 'no'],
    ...answering('approval', 'yes'),
  },
  { name: 'deny', does: 'refuse the approval that is waiting', ...answering('approval', 'no') },
  {
    name: 'answer',
    args: 'TEXT',
    does: "answer the agent's question",
    ...answering('question'),
  },
  {
    ...{ name: 'discard', does: 'give up the turn whose process died', midTurn: true },
    attached: async (_, chat) => [(await chat.request('discard', {})) ? 'Discarded.' : 'There is no unknown turn.'],
  },
  {
    ...{
      name: 'busy',
      args: '[MODE]',
      does: 'choose what a message does during a turn',
      choices: BUSY_MODES,
      midTurn: true,
    },
    attached: (text, chat) => busy(text, chat, 'Enter'),
    onPlatform: busy,
  },
  {
    name: 'queue',
    args: '[PROMPT | rm N | edit N TEXT | move N M | clear]',
    does: 'add to, show or change the queue',
    midTurn: true,
    sendsAs: (text) => (QUEUE_ACTION.test(text) ? undefined : 'queue'),
    live: queue,
  },
  {
    name: 'steer',
    args: 'TEXT',
    does: 'tell the agent something without stopping it',
    midTurn: true,
    sendsAs: (text) => (text ? 'steer' : undefined),
    live() {
      throw new Misuse();
    },
  },
  {
    ...{ name: 'verbose', args: '[LEVEL]', does: 'show fewer or more tool calls', choices: VERBOSITIES, midTurn: true },
    attached(text, { transcript }) {
      transcript.verbosity = text
        ? oneOf(VERBOSITIES, text)
        : (VERBOSITIES[VERBOSITIES.indexOf(transcript.verbosity) + 1] ?? 'off');
      return [`Tool calls shown: ${transcript.verbosity}.`];
    },
  },
  {
    name: 'bg',
    args: 'PROMPT',
    does: 'run a task in a session and a tree of its own',
    midTurn: true,
    attached: background,
    onPlatform: backgroundOnPlatform,
  },
  { name: 'btw', args: 'QUESTION', does: 'ask on the side, outside the conversation', midTurn: true, attached: aside },
  standing('goal', 'work turn after turn until it is met'),
  standing('loop', 'run a prompt at an interval'),
  standing('heartbeat', 'run a prompt after so long idle'),
];
