/** What `doctor` says of the sandbox and the back end. */
import os from 'node:os';
import { HermesError } from '../base/errors.js';
import { realPath } from '../base/files.js';
import type { Settings } from '../config/settings.js';
import { describeEnd } from '../process/shell.js';
import { insistsOnSandbox, isLocal, type ShellPlace } from '../sandbox/place.js';
import { requireSandbox, SANDBOX_NAME, sandboxProblem } from '../sandbox/sandbox.js';
import { checkShell, closeShell, shellOf } from '../sandbox/shell.js';
import { withScratch } from '../worktree/workspace.js';

export async function checkSandbox(settings: Settings): Promise<string> {
  if (insistsOnSandbox(settings) && isLocal(settings)) await requireSandbox(settings);
  if (settings.terminal.sandbox === 'off') return 'off';
  if (process.platform === 'darwin' && !insistsOnSandbox(settings))
    return 'none: on macOS it needs terminal.sandbox: on';
  const problem = await sandboxProblem();
  return problem ? `none: ${problem}` : `${SANDBOX_NAME} works`;
}

/** A host has run a script by the time it is found. A container is started, on an empty folder. */
export async function checkBackend(workspace: ShellPlace['workspace']): Promise<string> {
  const description = (await checkShell(workspace)) ?? '';
  if (workspace.settings.terminal.backend === 'ssh') return description;
  return withScratch(os.tmpdir(), async (scratch) => {
    const place = { workspace, path: realPath(scratch) };
    try {
      const shell = await shellOf(place, 'check');
      const result = await shell.run('git --version', { cwd: place.path, env: {}, timeoutMs: 60_000, onOutput() {} });
      if (result.end === 'exited' && result.exitCode === 0) return description;
      throw new HermesError(
        'config',
        `${description}: \`git --version\` ${describeEnd(result)}, so agents cannot use git there.`,
      );
    } finally {
      await closeShell(place);
    }
  });
}
