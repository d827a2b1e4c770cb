/** Turns a message into the parts that a platform takes. Markdown becomes spans, so no text can act as markup. */
import { Lexer, type MarkedToken, type Token } from 'marked';
import { printable } from '../base/text.js';
import { block, bold, type Outgoing, plain, type Span } from '../session/outbox.js';
import type { Adapter, Part } from './adapter.js';

/** A longer text is sent as a file, after its first part. */
const MOST_PARTS = 6;
const MOST_FOOTER = 200;
/** Escapes can double a footer. */
const FOOTER_ROOM = 2 * MOST_FOOTER + 100;

type Size = Pick<Adapter, 'limit' | 'measure'>;

function spansOf(tokens: readonly Token[]): Span[] {
  return (tokens as MarkedToken[]).flatMap((token): Span[] => {
    const lineEnds = plain(/\n*$/.exec(token.raw.slice(-4))?.[0] ?? '');
    switch (token.type) {
      case 'code':
        return [{ ...block(token.text), language: /^[\w+#-]{1,20}$/.exec(token.lang ?? '')?.[0] }, lineEnds];
      case 'table':
        return [block(token.raw.trimEnd()), lineEnds];
      case 'heading':
        return [bold(token.text), lineEnds];
      case 'codespan':
        return [{ style: 'code', text: token.text }];
      case 'strong':
        // `__init__` is a name more often than it is emphasis.
        if (!token.raw.startsWith('**')) return [plain(token.raw)];
        return spansOf(token.tokens).map((span) => (span.style === 'plain' ? bold(span.text) : span));
      case 'link':
        // Where a link leads is always shown.
        return token.raw.startsWith('[') ? [...spansOf(token.tokens), plain(` (${token.href})`)] : [plain(token.raw)];
      case 'paragraph':
      case 'text':
        return token.tokens ? [...spansOf(token.tokens), lineEnds] : [plain(token.raw)];
      case 'list':
        return token.items.flatMap(({ raw, tokens: inner }, at) => {
          const marker = /^\s*\S+/.exec(raw)?.[0].replace(/[*+-]$/, '•');
          const body = spansOf(inner).map((span) =>
            span.style === 'plain' ? plain(span.text.replace(/(^|\n)(?=•|\d+\. )/g, '$1  ')) : span,
          );
          return [plain(`${marker} `), ...body, at < token.items.length - 1 ? plain('\n') : lineEnds];
        });
      default:
        return [plain(token.raw)];
    }
  });
}

/** The longest start of a span that fits in `room`, ended at a line or a word if one is near. */
function cutPoint(span: Span, room: number, { measure }: Size): number {
  let [fits, tooLong] = [0, Math.min(span.text.length, room + 1)];
  while (tooLong - fits > 1) {
    const middle = (fits + tooLong) >> 1;
    if (measure({ ...span, text: span.text.slice(0, middle) }) <= room) fits = middle;
    else tooLong = middle;
  }
  const start = span.text.slice(0, fits);
  const [line, word] = [start.lastIndexOf('\n') + 1, start.lastIndexOf(' ') + 1];
  if (line > (span.style === 'block' ? 0 : fits / 2)) return line;
  return word > fits / 2 ? word : fits - Number(!start.isWellFormed());
}

/** Code is cut only if it would not fit in a message of its own, and each piece is then code again. */
function split(spans: readonly Span[], size: Size): Span[][] {
  const parts: Span[][] = [[]];
  let room = size.limit;
  for (let span of spans) {
    while (size.measure(span) > room && parts.length <= MOST_PARTS) {
      const isKeptWhole = size.measure(span) <= size.limit && (span.style !== 'plain' || room < size.limit / 4);
      const cut = isKeptWhole || (span.style === 'block' && room < size.limit / 2) ? 0 : cutPoint(span, room, size);
      parts.at(-1)?.push({ ...span, text: span.text.slice(0, cut).replace(/\n$/, '') });
      span = { ...span, text: span.text.slice(cut) };
      parts.push([]);
      room = size.limit;
    }
    parts.at(-1)?.push(span);
    room -= size.measure(span);
  }
  return parts.map((part) => part.filter(({ text }) => text)).filter((part) => part.some(({ text }) => text.trim()));
}

/** With no control character, and no two neighbours of one style. */
function tidied(spans: readonly Span[]): Span[] {
  const joined: Span[] = [];
  for (const span of spans.filter(({ text }) => text)) {
    const [last, text] = [joined.at(-1), printable(span.text.toWellFormed())];
    if (last?.style === span.style && span.style !== 'block') last.text += text;
    else joined.push({ ...span, text });
  }
  return joined;
}

export function partsOf(message: Outgoing, adapter: Size): { parts: Part[]; file?: Outgoing['file'] } {
  const { spans = [], markdown = '', footer, buttons = [] } = message;
  const size = { measure: adapter.measure, limit: adapter.limit - FOOTER_ROOM };
  const whole = [spans.map(({ text }) => text).join(''), markdown].join('');
  const texts = split(
    tidied([...spans, ...spansOf(Lexer.lex(markdown.slice(0, (MOST_PARTS + 1) * adapter.limit)))]),
    size,
  );
  const isTooLong = texts.length > MOST_PARTS || markdown.length > (MOST_PARTS + 1) * adapter.limit;
  const shown = isTooLong ? [[...(texts[0] ?? []), plain('\n… The whole of it is in the file.')]] : texts;
  if (footer) {
    const last = shown.pop() ?? [];
    const gap = last.length > 0 ? '\n\n' : '';
    shown.push(tidied([...last, plain(gap + footer.slice(0, MOST_FOOTER))]));
  }
  return {
    parts: shown.map((part, at) => ({ spans: part, buttons: at === shown.length - 1 ? buttons : [] })),
    file: isTooLong ? { name: 'message.md', text: whole } : message.file,
  };
}
