/** People write our YAML files by hand, so this parses them in a way that lets each error name its line. */
import { type Document, Lexer, LineCounter, Parser, parseDocument, visit } from 'yaml';
import { HermesError, messageOf } from '../base/errors.js';
import { withoutUrlCredentials } from '../base/text.js';

const MAX_DEPTH = 64;
/** Values, signs and gaps. Time and memory go by their number, and hardly by their length. */
const MAX_TOKENS = 400_000;
export const MAX_ALIASES = 100;
/** What copying from a web page leaves behind. The parser's own message would not name it. */
const PASTED = [
  [/^```/m, 'remove the Markdown fence (```)'],
  [/^[ \w-]*:?\u00a0/m, 'replace the no-break space (U+00A0) with a plain one'],
] as const;

export interface YamlFile {
  document: Document;
  lineAt(offset?: number): number;
  refuse(line: number, problem: string): HermesError;
  /** As plain data, with whatever has been changed in `document`. */
  data(): unknown;
}

export function errorAt(file: string, line: number, problem: string): HermesError {
  return new HermesError('config', `${file}:${line}: ${problem}`, {
    hint: 'Nothing was changed. Correct it and try again.',
  });
}

/** An error names the file and the line. `source` starts at the line `firstLine`, after what `read` has counted. */
export function parseYaml(file: string, source: string, firstLine = 1, read = { tokens: 0 }): YamlFile {
  const counter = new LineCounter();
  const lineAt = (offset = 0): number => counter.linePos(offset).line + firstLine - 1;
  const refuse = (line: number, problem: string): HermesError => errorAt(file, line, problem);

  const excess = excessIn(source, read);
  if (excess) throw refuse(source.slice(0, excess.offset).split('\n').length + firstLine - 1, excess.problem);
  // The library's own check for repeated keys is quadratic, and would also reject keys that are not ours.
  const document = parseDocument(source, { lineCounter: counter, prettyErrors: false, uniqueKeys: false, merge: true });
  const [syntax] = document.errors;
  if (syntax) {
    for (const [pattern, why] of PASTED) {
      const at = source.search(pattern);
      if (at >= 0) throw refuse(lineAt(at), `not valid YAML: ${why}.`);
    }
    const why = syntax.code === 'MULTIPLE_DOCS' ? 'a second document starts here' : syntax.message;
    throw refuse(lineAt(syntax.pos[0]), `not valid YAML: ${why}.`);
  }

  // YAML would read the branch 1.10 as 1.1. The schema makes numbers and flags of text where it wants them.
  visit(document, {
    Scalar(_, node) {
      if (/number|boolean/.test(typeof node.value) && String(node.value) !== node.source) node.value = node.source;
    },
  });

  const data = (): unknown => {
    try {
      return document.toJS({ maxAliasCount: MAX_ALIASES });
    } catch (error) {
      throw refuse(firstLine, `not valid YAML: ${messageOf(error)}.`);
    }
  };
  return { document, lineAt, refuse, data };
}

/** Checked token by token, before anything recursive sees the text. */
function excessIn(source: string, read: { tokens: number }): { offset: number; problem: string } | undefined {
  const parser = new Parser();
  for (const token of new Lexer().lex(source)) {
    Array.from(parser.next(token));
    const { offset, stack } = parser;
    if (stack.length > MAX_DEPTH) return { offset, problem: `nested deeper than the limit of ${MAX_DEPTH} levels.` };
    if (++read.tokens > MAX_TOKENS)
      return {
        offset,
        problem: `the file is over the limit of ${MAX_TOKENS.toLocaleString('en')} values and signs. Split it up.`,
      };
  }
  return undefined;
}

export function described(value: unknown): string {
  if (Array.isArray(value)) return 'a list';
  if (typeof value === 'object' && value !== null) return 'a mapping';
  return typeof value === 'string' ? JSON.stringify(withoutUrlCredentials(value).slice(0, 60)) : String(value);
}
