/** The rows of the scrollback. Each starts with a glyph, and in the modern layout none depends on the terminal's width. */

import type { AgentEvent } from '../../agent/events.js';
import { count, dollars, elapsed, printable, printableLine, withoutImageFiles } from '../../base/text.js';
import type { DisplaySettings } from '../../config/feature-settings.js';
import { paint, type Style } from '../../print/output.js';
import { paintDiff } from '../../print/reports.js';

export type ToolEnd = Extract<AgentEvent, { type: 'tool-end' }>;

const TOOLS: Record<string, [emoji: string, done: string, doing: string]> = {
  terminal: ['💻', '$', 'Running'],
  read_file: ['📖', 'Read', 'Reading'],
  write_file: ['📝', 'Wrote', 'Writing'],
  patch: ['🔧', 'Patched', 'Patching'],
  search_files: ['🔍', 'Searched', 'Searching'],
  session_search: ['🔍', 'Recalled', 'Recalling'],
  delegate: ['🔀', 'Delegated', 'Delegating'],
  skill_view: ['📚', 'Read the skill', 'Reading the skill'],
  memory: ['🧠', 'Memory', 'Noting'],
  clarify: ['💬', 'Asked', 'Asking'],
  skills_list: ['📚', 'Listed skills', 'Listing skills'],
  skill_manage: ['📚', 'Skill:', 'Skill:'],
  send_message: ['📨', 'Sent a message', 'Sending a message'],
  execute_code: ['📜', 'Ran', 'Running'],
  tool_search: ['🔍', 'Looked for a tool:', 'Looking for a tool:'],
  web_search: ['🔍', 'Searched the web for', 'Searching the web for'],
  web_extract: ['📄', 'Fetched', 'Fetching'],
  browser: ['🌐', 'Browser:', 'Browser:'],
};

const wordsFor = (name: string): [string, string, string] =>
  (Object.hasOwn(TOOLS, name) && TOOLS[name]) || ['🔌', name, name];

export const doing = ({ name, subject }: { name: string; subject: string }): string =>
  `${wordsFor(name)[2]} ${subject.slice(0, 200)}`;

/** The start of a text as safe lines, and a count of what is left out. */
export function excerpt(text: string, mostLines: number, mostChars = 200 * mostLines): string[] {
  const whole = text.trim();
  const start = whole.slice(0, mostChars).split('\n', mostLines).join('\n');
  const lines = printable(start.toWellFormed()).split('\n');
  return start.length === whole.length
    ? lines
    : [...lines, paint('dim', `… and ${count(whole.length - start.length, 'more character')}`)];
}

export const led = (glyph: string, style: Style, lines: readonly string[]): string[] =>
  lines.map((line, at) => `${at === 0 ? paint(style, glyph) : ' '} ${line}`);

export const promptRows = (text: string, mostLines = 10): string[] =>
  led(
    '❯',
    'cyan',
    excerpt(withoutImageFiles(text), mostLines).map((line) => paint('bold', line)),
  );

export const answerHeading = (of = ''): string => paint('magenta', `☤ Hermes${of && ` (${printableLine(of)})`}`);

/** The top of a panel in the classic layout, or with no title its bottom. It is open at the sides, so its text can be copied. */
export function panelEdge(style: Style, title?: string): string {
  const start = title ? `╭─ ${title} ` : '╰';
  return paint(style, `${start.padEnd(Math.min(process.stdout.columns ?? 80, 100) - 2, '─')}${title ? '╮' : '╯'}`);
}

const DIFF_LINES = 40;

export function toolRows(
  { name, subject, ok, exitCode, problem, durationMs, diff, output }: ToolEnd,
  isVerbose: boolean,
  { isClassic, isCompact, toolPreviewLength: most }: DisplaySettings,
): string[] {
  const preview = most > 0 && !isVerbose && subject.length > most ? `${subject.slice(0, most - 1)}…` : subject;
  const [emoji, done] = wordsFor(name);
  const [first = '', ...more] = excerpt(isClassic ? `${name} ${preview}` : `${done} ${preview}`, isVerbose ? 100 : 3);
  const ending = exitCode === undefined ? problem?.slice(0, 300) : `exit ${exitCode}`;
  const facts = `  ${paint('dim', elapsed(durationMs))}${ending ? ` ${paint(ok ? 'dim' : 'red', `[${printableLine(ending)}]`)}` : ''}`;
  const changes = diff && (isVerbose || !isCompact) ? paintDiff(diff.replace(/^(.{400}).+$/gm, '$1…')) : [];
  const cut = isVerbose ? 0 : changes.splice(DIFF_LINES).length;
  const below = [
    ...more,
    ...changes,
    ...(cut > 0 ? [paint('dim', `… and ${count(cut, 'more line')}`)] : []),
    ...(isVerbose ? excerpt(output, 200) : []),
  ];
  const rows = [
    `${ok ? emoji : paint('red', '✗')} ${first}${facts}`,
    ...below.map((line) => `${paint('dim', '│')} ${line}`),
  ];
  return isClassic ? rows.map((row) => `  ${paint('dim', '┊')} ${row}`) : rows;
}

export function summaryRow(tools: readonly ToolEnd[], ms: number, cost: number | null, ending?: string): string {
  const filesOf = (...names: string[]): number =>
    new Set(tools.filter(({ name, ok }) => ok && names.includes(name)).map(({ subject }) => subject)).size;
  const lines = (sign: string): number =>
    tools.flatMap(({ diff }) => diff?.split('\n') ?? []).filter((line) => line.startsWith(sign)).length;
  const [edited, read] = [filesOf('write_file', 'patch'), filesOf('read_file')];
  const ran = tools.filter(({ name, exitCode }) => name === 'terminal' && exitCode !== undefined).length;
  const facts = [
    ending,
    elapsed(ms),
    edited > 0 && `edited ${count(edited, 'file')} +${lines('+')} -${lines('-')}`,
    read > 0 && `read ${count(read, 'file')}`,
    ran > 0 && `ran ${count(ran, 'command')}`,
    cost !== null && dollars(cost),
    new Date().toTimeString().slice(0, 5),
  ];
  return paint('dim', `─ ${facts.filter(Boolean).join(' · ')}`);
}

/** Returns a function that makes each line of one answer safe, and shows its Markdown as styles. Code stays as it is. */
export function prose(): (line: string) => string {
  let fence: string | undefined;
  return (raw) => {
    const line = printable(raw.replace(/\r$/, ''));
    const mark = /^\s*(`{3,}|~{3,})/.exec(line)?.[1];
    if (mark && (!fence || mark.startsWith(fence))) {
      fence = fence ? undefined : mark;
      return paint('dim', line);
    }
    if (fence || /^( {4}|\t)/.test(line)) return line;
    if (/^#{1,6} /.test(line)) return paint('bold', line);
    return line.replace(/`[^`]{1,300}`|(?<![^\s(])\*\*(\w[^*]{0,300})\*\*(?!\w)/g, (all, bold?: string) =>
      bold ? paint('bold', bold) : paint('cyan', all),
    );
  };
}

export const answerRows = (text: string, of?: string): string[] => [
  answerHeading(of),
  ...text.trim().split('\n').map(prose()),
];
