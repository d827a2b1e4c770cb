/** A program that runs with no terminal, as the `command` of a lane in a run. */
import type { Driver } from '../lane/driver.js';
import { treeShell } from '../lifecycle/tree-shell.js';
import { describeEnd } from '../process/shell.js';

export const commandDriver = (command: readonly string[]): Driver => ({
  takesPrompts: false,
  async run({ workspace, open, recorder, signal }) {
    const shell = await treeShell(workspace, open.tree, 'program', signal);
    const [output, cwd] = [recorder.output(), open.tree.path];
    const env = { ...open.inherit(), ...open.env, PWD: cwd };
    const result = await shell.run(command, { cwd, env, signal, onOutput: output.add }).finally(output.end);
    return result.end === 'exited' && result.exitCode === 0
      ? { status: 'done', steps: 1 }
      : { status: 'failed', steps: 1, error: `its command ${describeEnd(result)}` };
  },
});
