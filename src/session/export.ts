import type { Message } from '../agent/messages.js';
import { fenced, escapeMarkup as html, inline } from '../base/markup.js';
import type { SessionInfo } from './listing.js';

export interface Transcript extends SessionInfo {
  messages: Message[];
}

export const EXPORT_FORMATS = ['md', 'html', 'json'] as const;
export type ExportFormat = (typeof EXPORT_FORMATS)[number];

/** A heading and a text for each thing that was said or done. */
export function entriesOf(messages: readonly Message[]): [heading: string, text: string][] {
  return messages.flatMap((message): [string, string][] => {
    if (message.role === 'user') return [['User', message.content]];
    if (message.role === 'tool') return [[`Result of ${message.tool_name}`, message.content]];
    const calls = (message.tool_calls ?? []).map((call): [string, string] => [`Call to ${call.name}`, call.arguments]);
    const said: [string, string][] = [
      ['Reasoning', message.reasoning ?? ''],
      ['Assistant', message.content],
    ];
    return [...said.filter(([, text]) => text.trim()), ...calls];
  });
}

function factsOf({ id, started_at, model, cwd, branch }: Transcript): string[] {
  return [
    `Session: ${id}`,
    `Started: ${started_at}`,
    `Model: ${model}`,
    `Folder: ${cwd}`,
    ...(branch ? [`Branch: ${branch}`] : []),
  ];
}

function asMarkdown(transcript: Transcript): string {
  return [
    `# ${inline(transcript.title ?? transcript.id)}`,
    fenced(factsOf(transcript).join('\n')),
    ...entriesOf(transcript.messages).map(([heading, text]) => `## ${inline(heading)}\n\n${fenced(text)}`),
  ].join('\n\n');
}

function asArticle(transcript: Transcript): string {
  const entries = entriesOf(transcript.messages).map(([heading, text]) =>
    /^(User|Assistant)$/.test(heading)
      ? `<h2>${heading}</h2><div>${html(text)}</div>`
      : `<details><summary>${html(heading)}</summary><pre>${html(text)}</pre></details>`,
  );
  const facts = `<pre>${html(factsOf(transcript).join('\n'))}</pre>`;
  return [`<article><h1>${html(transcript.title ?? transcript.id)}</h1>`, facts, ...entries, '</article>\n'].join('\n');
}

const PAGE = `<!doctype html>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Hermes sessions</title>
<style>
:root { color-scheme: light dark; }
body { font: 16px/1.5 system-ui, sans-serif; max-width: 50rem; margin: 2rem auto; padding: 0 1rem; }
h2 { font-size: 1rem; margin: 1.5rem 0 0; }
div, pre { white-space: pre-wrap; overflow-wrap: anywhere; }
pre { background: #8882; padding: 0.5rem; font-size: 0.85rem; }
summary { opacity: 0.7; }
</style>
`;

/** One session at a time, so that a whole store need not fit in memory. */
export function* renderExport(transcripts: Iterable<Transcript>, format: ExportFormat): Generator<string> {
  yield { md: '', html: PAGE, json: '{"version":1,"sessions":[' }[format];
  let first = true;
  for (const transcript of transcripts) {
    if (format === 'json') yield `${first ? '' : ','}\n${JSON.stringify(transcript)}`;
    else yield format === 'html' ? asArticle(transcript) : `${first ? '' : '\n'}${asMarkdown(transcript)}\n`;
    first = false;
  }
  if (format === 'json') yield '\n]}\n';
}
