/** A model's Markdown, as elements. HTML, links and images stay the text that they are. */

import { Lexer, type MarkedToken, type Token } from 'marked';
import type { ComponentChildren, VNode } from 'preact';
import { printable } from '../../base/text.js';

/** The lexer's time grows faster than its input. */
const MOST_PARSED = 30_000;

const all = (tokens: readonly Token[] = []): ComponentChildren =>
  tokens.map((token) => elementOf(token as MarkedToken));

function elementOf(token: MarkedToken): ComponentChildren {
  switch (token.type) {
    case 'space':
      return null;
    case 'paragraph':
      return <p>{all(token.tokens)}</p>;
    case 'heading':
      return (
        <p>
          <strong>{all(token.tokens)}</strong>
        </p>
      );
    case 'blockquote':
      return <blockquote>{all(token.tokens)}</blockquote>;
    case 'code':
      return <pre>{token.text}</pre>;
    case 'table':
      return <pre>{token.raw.trimEnd()}</pre>;
    case 'list': {
      const items = token.items.map((item, at) => <li key={at}>{all(item.tokens)}</li>);
      return token.ordered ? <ol start={Number(token.start)}>{items}</ol> : <ul>{items}</ul>;
    }
    case 'strong':
      // In `__init__.py` the marks are part of the name.
      return token.raw.startsWith('_') ? token.raw : <strong>{all(token.tokens)}</strong>;
    case 'codespan':
      return <code>{token.text}</code>;
    case 'text':
      return token.tokens ? all(token.tokens) : token.raw;
    default:
      return token.raw;
  }
}

function parsed(text: string): ComponentChildren {
  try {
    return text.length > MOST_PARSED ? text : all(Lexer.lex(text));
  } catch {
    // It is nested too deeply.
    return text;
  }
}

export const Prose = ({ text }: { text: string }): VNode => <div class="prose">{parsed(printable(text))}</div>;
