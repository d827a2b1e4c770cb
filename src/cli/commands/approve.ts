import { HermesError } from '../../base/errors.js';
import { resolveCommit } from '../../git/refs.js';
import { describeHook, print, printJson, writeError } from '../../print/output.js';
import { offerOf, readinessAt, toOffer } from '../../worktree/dependencies/offer.js';
import { hookOf, isApproved, rememberApproval } from '../../worktree/hooks.js';
import { openWorkspace } from '../../worktree/workspace.js';
import { canAsk, confirm } from '../ask.js';
import { type CommonFlags, workspaceOptions } from '../flags.js';

export async function approve(flags: CommonFlags & { yes?: boolean }): Promise<void> {
  const workspace = await openWorkspace(workspaceOptions(flags));
  const here = workspace.repo.here?.path ?? workspace.repo.root;
  const all = await Promise.all((['setup', 'teardown', 'check'] as const).map((kind) => hookOf(workspace, kind, here)));
  // A lane may change a lock file, so each install is listed, whether or not a tree would need it today.
  const [head, setup] = [await resolveCommit(workspace.repo.git, 'HEAD'), all[0]?.commands ?? []];
  const installs = head
    ? toOffer(await readinessAt(workspace, head, setup), setup).filter(({ why, gets }) => why ?? gets)
    : [];
  const hooks = [...installs.map(offerOf), ...all].filter(({ commands }) => commands.length > 0);
  for (const hook of hooks) writeError(describeHook(hook));
  const open = hooks.filter((hook) => !isApproved(workspace, hook));
  if (open.length > 0 && !flags.yes && !(canAsk() && (await confirm('Approve?')))) {
    throw new HermesError('failed', 'Nothing was approved.', {
      hint: canAsk() ? undefined : 'Pass --yes to approve these.',
    });
  }
  for (const hook of open) rememberApproval(workspace, hook);
  if (flags.json) printJson({ approved: hooks });
  else
    print(
      hooks.length > 0
        ? 'Approved, until the text changes.'
        : 'The repository has no setup, teardown or check commands.',
    );
}
