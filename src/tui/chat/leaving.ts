/** Detaches, and settles what becomes of unfinished work. */

import { UNDO_DAYS } from '../../archive/format.js';
import { count, firstFew, shellWord } from '../../base/text.js';
import { fixedSettingsOf } from '../../conversation/fixed-settings.js';
import { gitDirOf, openRepository } from '../../git/repository.js';
import type { LaneResult } from '../../lifecycle/leave.js';
import { summarizeWork } from '../../lifecycle/work-summary.js';
import { readTreeRecord } from '../../worktree/tree-record.js';
import type { Chat } from './chat.js';

/** Never cancels a turn. Unless the user says otherwise, a tree with work in it stays. */
export async function takeLeave(chat: Chat, mayAsk: () => boolean): Promise<void> {
  const { remote, isAtWork, state } = chat;
  const backgroundTasks = [...chat.backgroundTasks.running];
  for (const task of backgroundTasks) task.forget();
  if (backgroundTasks.length > 0)
    chat.say(
      `${count(backgroundTasks.length, 'background task goes', 'background tasks go')} on. See \`hermes sessions list\`.`,
    );
  const { tree, dir } = chat.open.session;
  if (remote.client.isClosed) return tree ? chat.say(`Kept ${dir}.`) : undefined;
  const notices: Chat['heldNotices'] = [];
  chat.heldNotices = notices;
  const result = await remote.detach().catch(() => null);
  chat.heldNotices = undefined;
  let isRemoved = false;
  try {
    if (!result)
      chat.say(
        isAtWork || state.standing.length + state.background.length > 0
          ? 'Detached. Its work goes on in the gateway.'
          : 'Detached.',
      );
    else if (tree && !result.cleanup) chat.say(`Kept ${dir}.`);
    else if (mayAsk()) isRemoved = await offerRemoval(chat, result);
  } catch (error) {
    chat.complain(error);
  }
  for (const notice of notices) if (!isRemoved || notice.level === 'warning') chat.onNotice(notice);
}

async function offerRemoval(chat: Chat, result: LaneResult): Promise<boolean> {
  const { tree, path, cleanup, changed_files, head, base } = result;
  if (!tree || !path || !cleanup || cleanup.removed || /^(skip-|remove$)/.test(cleanup.code)) return false;
  const { where, questions } = chat;
  const files = changed_files.length > 0 ? `, in ${firstFew(changed_files)}` : '';
  const text = `${tree} has unfinished work: ${cleanup.reason}${files}.\n  k  keep the tree (Enter)\n  a  archive it, and remove it\n  d  discard it`;
  const answer = await questions.ask(
    { kind: 'choice', text, prompt: 'Keep, archive or discard? [K/a/d]', takes: /^(k(eep)?|a(rchive)?|d(iscard)?|)$/i },
    where.signal,
  );
  const discard = /^d/i.test(answer ?? '');
  const warning = `It can be restored for ${UNDO_DAYS} days, except what no archive can hold, such as a nested repository or a very large file.`;
  const isToGo = discard ? await questions.confirm(warning, 'Discard it?', where.signal) : /^a/i.test(answer ?? '');
  // The question may have stood for days.
  const adminDir = gitDirOf(path);
  if (!adminDir || readTreeRecord(adminDir).id !== fixedSettingsOf(chat.open.session)?.tree_id) {
    chat.say(`${tree} has been removed meanwhile, so nothing was changed. See \`hermes worktree log\`.`);
    return true;
  }
  if (!isToGo) return false;
  const now = await summarizeWork(await openRepository(path), { adminDir, path }, base?.commit ?? null);
  if (now.head !== head || now.changed_files.join('\0') !== changed_files.join('\0'))
    return offerRemoval(chat, {
      ...result,
      ...now,
      cleanup: { ...cleanup, reason: 'it has changed since you were asked' },
    });
  const { lost, archive, undo } = await (await import('../../api/trees.js')).removeTree(tree, { ...where, discard });
  chat.say(
    `${discard ? 'Discarded' : 'Archived and removed'} ${tree}. To bring it back${discard ? `, within ${UNDO_DAYS} days` : ''}: hermes worktree restore ${shellWord(archive ?? undo)}`,
  );
  chat.say(...lost.map((what) => `Gone for good: ${what}`));
  return true;
}
