import { printable } from '../../base/text.js';
import { complain, print, printJson, writeError } from '../../print/output.js';
import { initRepository } from '../../setup/init.js';
import { canAsk, confirm } from '../ask.js';
import { type CommonFlags, workspaceOptions } from '../flags.js';
import { watchInterrupts } from '../interrupt.js';

const indented = (text: string): string => `${printable(text).trimEnd().replace(/^/gm, '    ')}\n`;

export async function init(flags: CommonFlags & { yes?: boolean; check?: string[] }): Promise<void> {
  const { signal } = watchInterrupts();
  const report = await initRepository({
    ...workspaceOptions(flags, signal),
    check: flags.check,
    signal,
    async confirm(files, commands) {
      for (const [name, text] of Object.entries(files)) writeError(`${name}:\n${indented(text)}`);
      if (commands.length > 0) writeError(`These may then run in trees:\n${indented(commands.join('\n'))}`);
      const isEmpty = Object.keys(files).length + commands.length === 0;
      return isEmpty || flags.yes === true || (canAsk() && confirm('Go ahead?', signal));
    },
  });
  const { written, result, tests_own_code } = report;
  const problem = !result
    ? 'No test command was found. Name one: hermes init --check CMD'
    : !result.passed
      ? `This fails in a new tree: ${result.command}. Correct .hermes/worktrees.yaml or .worktreeinclude, and run \`hermes init\` again.`
      : tests_own_code === false && "The check passes even with the tree's code broken, so it does not test that code.";
  if (result && !result.passed) writeError(indented(result.output));
  if (problem) {
    complain('error', problem);
    process.exitCode = 1;
  }
  if (flags.json) return printJson({ ok: !problem, ...report });
  if (written.length > 0)
    print(`Wrote ${written.join(' and ')}. Commit ${written.length > 1 ? 'them' : 'it'} to share with others.`);
  if (!problem) print(`The check passes in a new tree${tests_own_code ? ", on the tree's own code" : ''}.`);
}
