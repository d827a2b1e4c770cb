/** The rules need the arguments that a program would get, so this expands words as a shell would, running nothing. */
import type { ParsedScript, Word, WordPart } from 'unbash';
import type { Environment } from '../../process/environment.js';
import { expandBraces } from '../braces.js';
import { UNKNOWN } from './invocation.js';

export interface Expander {
  variables: Environment;
  /** Checks the script of a substitution, and returns a stand-in for its output. */
  substitute(script: ParsedScript | undefined): string;
}

/** Marks where an unquoted expansion splits into words. */
const BREAK = '\x01';

/** The arguments that a word becomes. Globs stay as they are. */
export function fieldsOf(word: Word, expander: Expander): string[] {
  const text = expanded(word, expander, true);
  const fields = text.includes(BREAK) ? text.split(BREAK).filter(Boolean) : [text];
  return word.parts?.some(({ type }) => type === 'BraceExpansion') ? fields.flatMap(expandBraces) : fields;
}

/** A word as one value, as on the right of an assignment. */
export function textOf(word: Word, expander: Expander): string {
  return expanded(word, expander, false);
}

function expanded(word: Word, expander: Expander, splits: boolean): string {
  const text = word.parts ? joined(word.parts, expander, splits) : word.value;
  if (!word.text.startsWith('~')) return text;
  return text.replace(/^~[^/]*/, (prefix) => (prefix === '~' && expander.variables.HOME) || UNKNOWN);
}

export function joined(parts: readonly WordPart[], expander: Expander, splits = false): string {
  const split = (value: string): string => (splits ? value.replace(/\s+/g, BREAK) : value);
  const partText = (part: WordPart): string => {
    switch (part.type) {
      case 'Literal':
      case 'SingleQuoted':
      case 'AnsiCQuoted':
        return part.value;
      case 'Glob':
      case 'BraceExpansion':
        return part.parts ? joined(part.parts, expander) : part.text;
      case 'ExtendedGlob':
        return '*';
      case 'DoubleQuoted':
      case 'LocaleString':
        return joined(part.parts, expander);
      case 'SimpleExpansion':
        // Even in quotes, `$@` is many words.
        if (part.text === '$@') return (expander.variables['@'] ?? UNKNOWN).replaceAll(' ', BREAK);
        return split(expander.variables[part.text.slice(1)] ?? UNKNOWN);
      case 'ParameterExpansion': {
        const { operation, parameter, prefix } = part;
        const value = prefix ? undefined : expander.variables[parameter];
        if (operation?.type !== 'Default') return split(value ?? UNKNOWN);
        const operand = textOf(operation.operand, expander);
        if (operation.operator.endsWith('?')) return split(value ?? UNKNOWN);
        return split(operation.operator.endsWith('+') ? operand : value || operand);
      }
      case 'CommandExpansion':
        return split(expander.substitute(part.script).trim());
      case 'ProcessSubstitution':
        expander.substitute(part.script);
        return '/dev/fd/63';
      case 'ArithmeticExpansion':
        return '1';
    }
  };
  return parts.map(partText).join('');
}
