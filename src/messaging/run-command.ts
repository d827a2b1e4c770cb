/** A slash command, as a chat runs it. Whoever sent it has only a phone, and cannot look at the machine. */
import { restoreTree } from '../api/archives.js';
import { HermesError } from '../base/errors.js';
import { archivesOf } from '../lane/archived.js';
import { readOverview } from '../lane/overview.js';
import { type PlatformContext, sessionAt } from '../tui/command-context.js';
import { type Call, dispatch } from '../tui/slash/table.js';
import { openWorkspace } from '../worktree/workspace.js';

/** With no name, these are for the conversation's own tree. */
const ON_TREES = /^(diff|land|pr|check|commit|sync|undo)$/;
const SILENCE_MS = 4000;

/** A sweep may have taken a tree while nobody wrote. */
async function bringBack(names: readonly string[], context: PlatformContext): Promise<void> {
  const workspace = await openWorkspace(context.where);
  const lanes = (await readOverview(workspace)).lanes.filter(({ name }) => names.includes(name));
  for (const [{ name }, ref] of await archivesOf(workspace.repo, lanes)) {
    const { notes } = await restoreTree(ref, context.where);
    context.print([`${name} had been archived, and is back.`, ...notes]);
  }
}

export async function runCommand(given: Call, context: PlatformContext): Promise<void> {
  const [name, session] = [given.command?.name ?? '', context.thread ? sessionAt(context) : undefined];
  // A phone turns two hyphens into a dash.
  const call = ON_TREES.test(name) ? { ...given, text: given.text.replace(/(^|\s)[—–](?=[a-z])/g, '$1--') } : given;
  const timer = setTimeout(() => context.print([`⏳ /${name} is running. /stop ends it.`]), SILENCE_MS);
  try {
    if (ON_TREES.test(name)) {
      const words = call.text.replace(/--turn[\s=]+\d+|(^|\s)-m\s.*/gs, '').match(/(?<!\S)[^\s-]\S*/g) ?? [];
      // Or it would be for the owner's own checkout.
      if (words.length === 0 && !/--all\b/.test(call.text) && !session?.repo)
        throw new HermesError('usage', 'This conversation has no tree yet.', { hint: 'Name a lane from /lanes.' });
      await bringBack(words.length > 0 ? words : [session?.tree ?? ''], context);
    }
    await dispatch(call, context);
  } finally {
    clearTimeout(timer);
  }
}
