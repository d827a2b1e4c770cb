/** The advice for lanes that could not land or sync. */
import { shellWord } from '../base/text.js';
import { readRecords } from '../lane/read-log.js';
import { adviceOnConflict } from '../lane/status.js';
import { openWorkspace, type WorkspaceOptions } from '../worktree/workspace.js';

/** `toFix` words the advice for the lanes that have an agent. One that only ran a command has none to go back to. */
export async function adviceToHandBack(
  options: WorkspaceOptions,
  names: readonly string[],
  toFix: (words: string[]) => string,
): Promise<string[]> {
  if (names.length === 0) return [];
  const records = await readRecords((await openWorkspace({ ...options, onNotice: undefined })).repo);
  const commands = records.filter(({ name, spec }) => spec?.command && names.includes(name));
  const rest = names.filter((name) => !commands.some((one) => one.name === name));
  return [
    ...(rest.length > 0 ? [toFix(rest.map(shellWord))] : []),
    ...commands.map(
      (one) => `${one.name} has no agent to mend it. To see its work: ${adviceOnConflict(one.name, one)}`,
    ),
  ];
}
