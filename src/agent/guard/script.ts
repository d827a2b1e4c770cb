/** One command line can hold loops, pipes and substitutions. This flattens it into effects that the rules can judge. */
import {
  type Assignment,
  type Command,
  type CompoundList,
  type ParsedScript,
  parse,
  type Redirection,
  type Statement,
  type TestExpression,
} from 'unbash';
import type { Environment } from '../../process/environment.js';
import { from, type Invocation, optionsOf, UNKNOWN } from './invocation.js';
import { outputOf } from './output.js';
import { type Expander, fieldsOf, joined, textOf } from './words.js';
import { invocationOf, scriptOf, wrappedBy } from './wrappers.js';

export type Effect =
  | { type: 'run'; call: Invocation }
  | { type: 'redirect'; file: string }
  /** Shell code that is not there to be read, as in `curl … | sh`. */
  | { type: 'hidden-script' };

type Node = ParsedScript | CompoundList | Statement | Statement['command'];

interface Shell {
  /** `PWD` is the working directory. */
  variables: Environment;
  input: string | undefined;
}

const MAX_STEPS = 20_000;
const DECLARES = /^(export|local|declare|readonly|typeset)$/;

/** All that a command line could do, in order. Every branch is taken, and nothing is run. */
export function effectsOf(source: string, start: { dir: string; cwd: string; env: Environment }): Effect[] {
  const effects: Effect[] = [];
  let steps = 0;
  const cwdOf = (shell: Shell): string => shell.variables.PWD ?? UNKNOWN;
  const subshell = (shell: Shell, input = shell.input): Shell => ({ variables: { ...shell.variables }, input });
  const expander = (shell: Shell): Expander => ({
    variables: shell.variables,
    substitute: (script) => (script ? visit(script, subshell(shell)) : UNKNOWN),
  });
  const visitAll = (nodes: readonly (Node | undefined)[], shell: Shell): string =>
    nodes.flatMap((node) => (node && visit(node, shell)) || []).join('\n');

  /** Returns a stand-in for the node's output. */
  function visit(node: Node, shell: Shell): string {
    if (++steps > MAX_STEPS) throw new Error('it is too long');
    switch (node.type) {
      case 'Script':
      case 'CompoundList':
      case 'AndOr':
        return visitAll(node.commands, shell);
      case 'Statement':
        return visit(node.command, node.background ? subshell(shell) : shell);
      case 'Pipeline':
        if (node.commands.length < 2) return visitAll(node.commands, shell);
        return node.commands.reduce((input, next) => visit(next, subshell(shell, input)), shell.input) ?? '';
      case 'Command':
        return simpleCommand(node, shell);
      case 'Redirected':
        return visit(node.command, { ...shell, input: redirect(node.redirects, shell) });
      case 'Subshell':
      case 'Coproc':
        return visit(node.body, subshell(shell));
      case 'Function':
        visit(node.body, subshell(shell));
        return '';
      case 'BraceGroup':
      case 'ArithmeticFor':
        return visit(node.body, shell);
      case 'If':
        return visitAll([...[node, ...node.elif].flatMap((branch) => [branch.clause, branch.then]), node.else], shell);
      case 'While':
        return visitAll([node.clause, node.body], shell);
      case 'For':
      case 'Select':
        return (node.wordlist?.flatMap((word) => fieldsOf(word, expander(shell))) ?? [UNKNOWN])
          .map((value) => {
            shell.variables[node.name.value] = value;
            return visit(node.body, shell);
          })
          .join('\n');
      case 'Case':
        textOf(node.word, expander(shell));
        return node.items.map(({ body }) => visit(body, shell)).join('\n');
      case 'TestCommand':
        condition(node.expression, shell);
        return '';
      case 'ArithmeticCommand':
        return '';
    }
  }

  function condition(test: TestExpression, shell: Shell): void {
    if (test.type === 'TestUnary') textOf(test.operand, expander(shell));
    else if (test.type === 'TestBinary') for (const side of [test.left, test.right]) textOf(side, expander(shell));
    else if (test.type === 'TestLogical') for (const operand of test.operands) condition(operand, shell);
    else condition(test.type === 'TestNot' ? test.operand : test.expression, shell);
  }

  /** Returns what the command will read. */
  function redirect(redirects: readonly Redirection[], shell: Shell): string | undefined {
    let { input } = shell;
    for (const one of redirects) {
      if (one.type === 'HereDoc') {
        input = one.body.parts ? joined(one.body.parts, expander(shell)) : one.body.text;
        continue;
      }
      const target = one.target ? textOf(one.target, expander(shell)) : '';
      if (one.type === 'HereString') input = target;
      else if (one.operator === '<') input = UNKNOWN;
      else if (!(one.operator.endsWith('&') && /^[\d-]+$/.test(target))) {
        // `> "$name.txt"` is a computed file name, where `> "$path"` could be anywhere.
        const isName = target.length > 1 && !target.includes('/');
        effects.push({ type: 'redirect', file: from(cwdOf(shell), isName ? `./${target}` : target) });
      }
    }
    return input;
  }

  function assign({ name, value, append }: Assignment, shell: Shell): void {
    const words = value.type === 'Word' ? [value] : value.elements;
    const text = words.map((word) => textOf(word, expander(shell))).join(' ');
    shell.variables[name] = words.length > 1 ? UNKNOWN : (append ? (shell.variables[name] ?? '') : '') + text;
  }

  function simpleCommand(node: Command, shell: Shell): string {
    const own = node.name ? subshell(shell) : shell;
    for (const item of node.prefix) if (item.type === 'Assignment') assign(item, own);
    const words = [...(node.name ? [node.name] : []), ...node.args].flatMap((word) => {
      if (word.type === 'Word') return fieldsOf(word, expander(shell));
      assign(word, DECLARES.test(node.name?.value ?? '') ? shell : own);
      return [];
    });
    const input = redirect(node.redirects, shell);
    return words.length > 0 ? run(invocationOf(words, { cwd: cwdOf(shell), env: own.variables, input }), shell) : '';
  }

  function run(call: Invocation, shell: Shell): string {
    effects.push({ type: 'run', call });
    const { variables } = shell;
    if (call.name === 'cd' || call.name === 'pushd' || call.name === 'popd') {
      const [folder = call.name === 'cd' ? variables.HOME : '-'] = optionsOf(call.args).operands;
      const next = folder === '-' ? variables.OLDPWD : folder;
      Object.assign(variables, { OLDPWD: call.cwd, PWD: from(call.cwd, next ?? UNKNOWN) });
      return '';
    }
    if (call.name === 'read') {
      const line = call.input?.includes('\n') ? UNKNOWN : (call.input ?? UNKNOWN);
      for (const name of optionsOf(call.args, '-d -n -p -t -u').operands) variables[name] = line;
    }
    const script = scriptOf(call);
    if (script) {
      if (script.source.startsWith(UNKNOWN) && call.name !== 'eval') effects.push({ type: 'hidden-script' });
      const params = { ...Object.fromEntries(script.params.entries()), '@': script.params.slice(1).join(' ') };
      const child = { variables: { ...call.env, ...params, PWD: call.cwd }, input: undefined };
      return visit(parse(script.source), call.name === 'eval' ? shell : child);
    }
    const inner = wrappedBy(call).map((wrapped) => run(wrapped, shell));
    return inner.length > 0 && call.name !== 'find' ? inner.join('\n') : outputOf(call, start.dir);
  }

  const variables = { ...start.env, PWD: start.cwd, OLDPWD: undefined, $: '12345', '!': '12346', RANDOM: '12347' };
  visit(parse(source), { variables, input: undefined });
  return effects;
}
