/** What is printed on entering a session, and on leaving it. */

import { isNote } from '../../agent/history.js';
import type { Message } from '../../agent/messages.js';
import type { Toolset } from '../../agent/toolsets.js';
import { count, dollars, duration, printableLine, shellWord, shortCount } from '../../base/text.js';
import { type HomeOptions, resolveHome } from '../../config/home.js';
import { isPlatform, loadPlatforms, targetsOf } from '../../config/platforms.js';
import type { Settings } from '../../config/settings.js';
import { toolsetsOf } from '../../conversation/agent-settings.js';
import { fixedSettingsOf } from '../../conversation/fixed-settings.js';
import type { OpenSession } from '../../conversation/open-session.js';
import type { Figures } from '../../print/figures.js';
import { paint } from '../../print/output.js';
import { makeupOf, totalsOf } from '../../session/figures.js';
import type { Session, SessionStore } from '../../session/store.js';
import { answerRows, excerpt, led, promptRows } from './rows.js';

/** Less those that have nothing to work with here. */
function usableToolsets(session: Session, settings: Settings, hasTargets = false): Toolset[] {
  const lacks = [
    !session.repo && 'delegation',
    session.source !== 'interactive' && !isPlatform(session.source) && 'clarify',
    !hasTargets && 'messaging',
  ];
  return toolsetsOf(session, settings).filter((name) => !lacks.includes(name));
}

export async function offeredToolsets(session: Session, settings: Settings, where: HomeOptions): Promise<Toolset[]> {
  return usableToolsets(session, settings, targetsOf(await loadPlatforms(resolveHome(where))).length > 0);
}

export function labelled(
  rows: readonly (readonly [label: string, value: string | false | null | undefined])[],
): string[] {
  const width = Math.max(...rows.map(([label]) => label.length)) + 2;
  return rows.flatMap(([label, value]) =>
    value ? `  ${paint('dim', label.padEnd(width))}${printableLine(value)}` : [],
  );
}

export function banner(
  session: Session,
  { folder, branch }: Figures,
  version: string,
  settings: Settings,
  isCompact: boolean,
): string[] {
  const [{ reasoning, yolo } = {}, { backend }] = [fixedSettingsOf(session), settings.terminal];
  if (isCompact)
    return [
      `${paint('magenta', '☤ Hermes')} ${paint('dim', printableLine([session.model, folder, yolo && 'YOLO'].filter(Boolean).join(' · ')))}`,
    ];
  return [
    `${paint('magenta', '☤ Hermes')} ${paint('dim', version)}`,
    ...labelled([
      ['model', `${session.model} (${session.provider}${reasoning ? `, ${reasoning} reasoning` : ''})`],
      [session.tree ? 'tree' : 'folder', folder],
      ['branch', branch],
      ['shell', backend !== 'local' && backend],
      ['tools', usableToolsets(session, settings).join(', ') || 'none'],
      ['approvals', yolo && 'off (YOLO)'],
    ]),
  ];
}

const RECAP = { messages: 200, exchanges: 3 };

/** The last few exchanges, and the very last answer whole. */
export function recap(store: SessionStore, session: Session): string[] {
  const exchanges: Message[][] = [];
  for (const message of store.lastMessages(session.id, RECAP.messages)) {
    if (message.role === 'user' && isNote(message.content)) continue;
    if (message.role === 'user' || exchanges.length === 0) exchanges.push([]);
    exchanges.at(-1)?.push(message);
  }
  if (exchanges.length === 0) return [];
  const rows = exchanges.slice(-RECAP.exchanges).flatMap((messages) => {
    const [first, tools] = [messages[0], messages.filter(({ role }) => role === 'tool').length];
    const answer = messages.findLast(({ role, content }) => role === 'assistant' && content.trim())?.content;
    return [
      ...(first?.role === 'user' ? promptRows(first.content, 3) : []),
      ...(tools > 0 ? [paint('dim', `· ${count(tools, 'tool call')}`)] : []),
      ...(answer ? (messages === exchanges.at(-1) ? answerRows(answer) : led('☤', 'magenta', excerpt(answer, 2))) : []),
    ];
  });
  const { title, id, active_at, status } = session;
  const ending =
    status && status !== 'done' && status !== 'compressed'
      ? [paint('yellow', `! The last turn to end did so as: ${printableLine(status)}`)]
      : [];
  return [
    '',
    paint('dim', printableLine(`─ Resuming "${title ?? id}", last active ${duration(Date.now() - active_at)} ago`)),
    ...rows,
    ...ending,
  ];
}

/** Nothing for a session that was forgotten, since nothing was said in it. */
export function farewell({ context: { store }, session, home }: OpenSession, since: number): string[] {
  const tip = store.tipOf(session.thread);
  if (!tip) return [];
  const [{ user, assistant, tool }, { total_tokens, cost }] = [makeupOf(store, tip.id), totalsOf(store, tip.thread)];
  const facts = [
    duration(Date.now() - since),
    `${count(user.messages + assistant.messages + tool.messages, 'message')} (${user.messages} yours, ${count(tool.messages, 'tool call')})`,
    `${shortCount(total_tokens)} tokens`,
    ...(cost === null ? [] : [dollars(cost)]),
  ];
  return [
    `${tip.title ?? 'Untitled'}: ${facts.join(' · ')}`,
    `Resume with: hermes ${home.profile ? `-p ${shellWord(home.profile)} ` : ''}--resume ${tip.id}`,
  ];
}
