import { restoreTree } from '../../api/archives.js';
import { shortOid } from '../../git/refs.js';
import { type CommonFlags, workspaceOptions } from '../flags.js';
import { watchInterrupts } from '../interrupt.js';
import { print, printJson, say } from '../output.js';

export async function restore(name: string, flags: CommonFlags & { path?: string }): Promise<void> {
  const { signal } = watchInterrupts();
  const result = await restoreTree(name, { ...workspaceOptions(flags), path: flags.path, signal });
  const head = shortOid(result.head);
  if (flags.json) printJson(result);
  else if (result.path === null) print(`Restored the branch ${result.branch}, at ${head}.`);
  else
    print(
      `Restored ${result.name} at ${result.path}, ${result.branch ? `on ${result.branch}` : 'detached'} (${head}).`,
    );
  for (const note of result.notes) say(note);
  if (result.missing.length > 0) process.exitCode = 1;
}
