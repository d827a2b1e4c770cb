/** Commands that count what a session holds and has spent. None of them calls a model. */
import { estimateTokens, isNote, splitForSummary, withEveryResult } from '../../agent/history.js';
import { parseObject } from '../../agent/messages.js';
import { count, dollars, duration, firstFew, shortCount } from '../../base/text.js';
import { fixedSettingsOf } from '../../conversation/fixed-settings.js';
import { figuresOf, gauge, percentOf } from '../../print/figures.js';
import { renderTable } from '../../print/table.js';
import { makeupOf, totalsOf } from '../../session/figures.js';
import { promptOfThread } from '../../session/system-prompts.js';
import { labelled, offeredToolsets } from '../chat/banner.js';
import { type CommandContext, type LiveContext, sessionAt } from '../command-context.js';
import { Misuse, oneOf, type SlashCommand } from './command.js';

const RECAP_MESSAGES = 200;

const figuresAt = (context: CommandContext): ReturnType<typeof figuresOf> =>
  figuresOf(context.store, sessionAt(context), context.settings, context.state);

function show(context: CommandContext, ...parts: string[][]): [] {
  context.print(parts.flat());
  return [];
}

function recapOf({ store }: CommandContext, id: string): [string, string | undefined][] {
  const messages = store.lastMessages(id, RECAP_MESSAGES);
  const calls = messages.flatMap((message) => (message.role === 'assistant' ? (message.tool_calls ?? []) : []));
  const uses = [...new Set(calls.map(({ name }) => name))].map((name) => ({
    name,
    times: calls.filter((call) => call.name === name).length,
  }));
  const files = calls.flatMap(({ name, arguments: given }) =>
    /^(write_file|patch)$/.test(name) ? String(parseObject(given)?.path) : [],
  );
  const last = (wanted: string): string | undefined =>
    messages
      .findLast(({ role, content }) => role === wanted && content.trim() && !isNote(content))
      ?.content.replace(/\s+/g, ' ')
      .replace(/(?<=^.{100}).+/u, '…');
  return [
    [
      'top tools',
      firstFew(
        uses.sort((a, b) => b.times - a.times).map(({ name, times }) => `${name} ×${times}`),
        4,
      ),
    ],
    ['edited', firstFew([...new Set(files)], 5)],
    ['last prompt', last('user')],
    ['last reply', last('assistant')],
  ];
}

function status(_: string, context: CommandContext): [] {
  const [session, { folder, branch, tokens, cost, context: used, limit, yolo }] = [
    sessionAt(context),
    figuresAt(context),
  ];
  const { user, tool } = makeupOf(context.store, session.id);
  const { turns = [], standing = [] } = context.state ?? {};
  return show(
    context,
    labelled([
      ['session', session.id],
      ['title', session.title],
      ['model', `${session.model} (${session.provider})`],
      ['profile', context.where.profile],
      ['reasoning', fixedSettingsOf(session)?.reasoning],
      [session.tree ? 'tree' : 'folder', folder],
      ['branch', branch],
      ['approvals', yolo ? 'off (YOLO)' : 'on'],
      ['age', duration(Date.now() - totalsOf(context.store, session.thread).started_at)],
      [
        'so far',
        `${count(user.messages, 'prompt')}, ${count(tool.messages, 'tool call')}, ${shortCount(tokens)} tokens${cost === null ? '' : `, ${dollars(cost)}`}`,
      ],
      ['context', `${percentOf(used, limit)}% of ${shortCount(limit)}`],
      ['now', [...turns.map((turn) => `a turn ${turn.status}`), ...standing.map(({ kind }) => `a ${kind}`)].join(', ')],
      ...recapOf(context, session.id),
    ]),
  );
}

function usage(_: string, context: CommandContext): [] {
  const { input_tokens, output_tokens, total_tokens, cached_tokens, cost } = totalsOf(
    context.store,
    sessionAt(context).thread,
  );
  return show(
    context,
    labelled([
      ['input', count(input_tokens, 'token')],
      ['of that, cached', cached_tokens > 0 && count(cached_tokens, 'token')],
      ['output', count(output_tokens, 'token')],
      ['total', count(total_tokens, 'token')],
      ['this turn', context.state?.turn && `${count(context.state.turn.tokens, 'token')} more, so far`],
      ['cost', cost === null ? 'unknown: set model.input_price and model.output_price' : dollars(cost)],
    ]),
  );
}

async function toolsAt(
  context: CommandContext,
  live?: LiveContext,
): Promise<{ name: string; description: string; toolset: string; parameters: object }[]> {
  const { toolsOf } = await import('../../agent/tools/table.js');
  const own = toolsOf(await offeredToolsets(sessionAt(context), context.settings, context.where));
  return [...own, ...((await live?.request('mcpTools', {})) ?? []).map((tool) => ({ ...tool, toolset: 'mcp' }))];
}

/** By the headings of its parts. */
function partsOfPrompt(prompt: string): Record<'system' | 'skills' | 'memory', string[]> {
  const parts = prompt.split(/\n\n(?=# (?:Skills\n|The skill |.*, from earlier sessions\n|Where you are\n|.*\.md\b))/);
  const [skills, memory] = [
    parts.filter((one) => /^# (Skills\n|The skill )/.test(one)),
    parts.filter((one) => /^# .*, from earlier sessions\n/.test(one)),
  ];
  return { skills, memory, system: parts.filter((one) => !skills.includes(one) && !memory.includes(one)) };
}

async function showContext(text: string, context: CommandContext, live?: LiveContext): Promise<[]> {
  const isAll = text !== '' && oneOf(['all'], text) === 'all';
  const [{ context: used, limit, isEstimate }, { id, thread }] = [figuresAt(context), sessionAt(context)];
  const [makeup, { system, skills, memory }] = [
    makeupOf(context.store, id),
    partsOfPrompt(promptOfThread(context.store, thread) ?? ''),
  ];
  const tools = await toolsAt(context, isAll ? live : undefined);
  const part = ({ messages, tokens }: (typeof makeup)['user']): string =>
    `~${shortCount(tokens)} in ${count(messages, 'message')}`;
  const size = (data: readonly unknown[]): string | false =>
    data.join('') !== '' && `~${shortCount(estimateTokens(data))}`;
  const sizeOfTools = (some: typeof tools): string | false =>
    size(some.map(({ name, description, parameters }) => ({ name, description, parameters })));
  const eachSkill = skills.flatMap((one) => (one.startsWith('# Skills\n') ? (one.match(/^- .*/gm) ?? []) : one));
  const details: [string, string | false][] = [
    ...[...new Set(tools.map(({ toolset }) => toolset))].map((name): [string, string | false] => [
      `toolset ${name}`,
      sizeOfTools(tools.filter(({ toolset }) => toolset === name)),
    ]),
    ...eachSkill.map((one): [string, string | false] => [
      `skill ${/^(?:- |# The skill )([^\s:]+)/.exec(one)?.[1]}`,
      size([one]),
    ]),
  ];
  const { enabled, threshold } = context.settings.compression;
  return show(
    context,
    [`  ${gauge(percentOf(used, limit), 20)} ${isEstimate ? '~' : ''}${shortCount(used)} of ${shortCount(limit)}`],
    labelled([
      ['system prompt', size(system)],
      ['tools', sizeOfTools(tools)],
      ['skills', size(skills)],
      ['memory', size(memory)],
      ['yours', part(makeup.user)],
      ['replies', part(makeup.assistant)],
      ['tool results', part(makeup.tool)],
      ['free', shortCount(Math.max(0, limit - used))],
      ['summarised at', enabled && `${Math.round(threshold * 100)}%`],
    ]),
    isAll && details.length > 0 ? ['', ...labelled(details)] : [],
  );
}

async function tools(_: string, context: CommandContext, live?: LiveContext): Promise<[]> {
  const rows = (await toolsAt(context, live)).map(({ name, description }) => [
    name,
    description.trim().split(/(?<=\.) |\n/)[0] ?? '',
  ]);
  return show(context, await renderTable([{ title: 'TOOL' }, { title: 'DOES' }], rows));
}

const KEPT_HERE = 2;

async function compress(given: string, context: LiveContext): Promise<string[]> {
  const text = given.replace(/(^|\s)--(preview|dry-run)(?=\s|$)/g, '').trim();
  const [here, amount] = /^here(?:\s+(\S+))?$/i.exec(text) ?? [];
  if (text.startsWith('-') || (amount && !/^[1-9]\d{0,3}$/.test(amount))) throw new Misuse();
  const [keep, focus] = here ? [Number(amount ?? KEPT_HERE)] : [undefined, text || undefined];
  if (text !== given.trim()) {
    const split = splitForSummary(withEveryResult(context.store.messages(sessionAt(context).id)), keep);
    if (!split) return ['There is too little to summarise.'];
    const { first, middle, last } = split;
    return [
      `It would summarise ${count(middle.length, 'message')}, of about ${shortCount(estimateTokens(middle))} tokens, and keep ${first.length + last.length}. Nothing was changed.`,
    ];
  }
  const before = figuresAt(context).context;
  context.where.signal.addEventListener('abort', () => void context.request('stop', {}).catch(() => {}));
  if (!(await context.request('compress', { keep, focus }))) return ['There is too little to summarise.'];
  return [
    `Summarised, from ${shortCount(before)} tokens to about ${shortCount(figuresAt(context).context)}. It goes on as "${sessionAt(context).title}".`,
  ];
}

export const FIGURE_COMMANDS: SlashCommand[] = [
  { name: 'status', does: 'describe the session', midTurn: true, headless: status },
  { name: 'usage', does: 'show the tokens spent, and their cost', midTurn: true, headless: usage },
  {
    name: 'context',
    args: '[all]',
    does: 'show what fills the context',
    choices: ['all'],
    midTurn: true,
    headless: showContext,
    attached: (text, chat) => showContext(text, chat, chat),
  },
  {
    name: 'tools',
    does: "list the agent's tools",
    midTurn: true,
    headless: tools,
    attached: (text, chat) => tools(text, chat, chat),
  },
  {
    name: 'compress',
    args: '[here [N] | FOCUS] [--preview]',
    does: 'summarise the earlier messages now',
    midTurn: false,
    live: compress,
  },
];
