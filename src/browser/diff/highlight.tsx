/** Colours a line's code. The highlighter gives a tree, so no text is ever read as HTML. */

import { common, createLowlight } from 'lowlight';
import type { ComponentChildren } from 'preact';
import { printable } from '../../base/text.js';
import type { Line } from './rows.js';

type Highlighter = ReturnType<typeof createLowlight>;
type Piece = [text: string, className: string];
type Nodes = ReturnType<Highlighter['highlight']>['children'];

let made: Highlighter | undefined;

/** To set up its languages would hold up the first screen, which has no code. */
function highlighter(): Highlighter {
  if (made) return made;
  made = createLowlight(common);
  made.registerAlias({ xml: ['vue', 'svelte', 'htm'], python: ['pyi'], bash: ['dockerfile'] });
  return made;
}

/** Minified code gains nothing from colours, and would take long. */
const LONGEST_LINE = 1000;
const pieces = new WeakMap<Line, Piece[]>();

export function languageOf(path: string): string | undefined {
  const ending = path.toLowerCase().split(/[./]/).at(-1) ?? '';
  return /^[a-z0-9+]+$/.test(ending) && highlighter().registered(ending) ? ending : undefined;
}

function highlightTogether(lines: readonly Line[], language: string): void {
  const found: Piece[][] = [[]];
  const walk = (nodes: Nodes, className: string): void => {
    for (const node of nodes) {
      if (node.type === 'element') walk(node.children, String((node.properties.className as string[])[0]));
      else if (node.type === 'text')
        for (const [at, text] of node.value.split('\n').entries()) {
          if (at > 0) found.push([]);
          if (text) found.at(-1)?.push([text, className]);
        }
    }
  };
  walk(highlighter().highlight(language, lines.map(({ text }) => text).join('\n')).children, '');
  for (const [at, line] of lines.entries()) pieces.set(line, found[at] ?? []);
}

export function codeOf(line: Line, language: string | undefined): ComponentChildren {
  if (!language || line.kind === 'note' || line.text.length > LONGEST_LINE) return printable(line.text);
  if (!pieces.has(line)) {
    const side = line.kind === 'deleted' ? 'old' : 'new';
    highlightTogether(
      line.block.filter((one) => one[side] !== undefined && one.text.length <= LONGEST_LINE),
      language,
    );
  }
  return pieces.get(line)?.map(([text, className], at) =>
    className ? (
      <span key={at} class={className}>
        {printable(text)}
      </span>
    ) : (
      printable(text)
    ),
  );
}
