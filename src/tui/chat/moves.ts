/** Takes the terminal to another session, or its session to another tree. */

import { asNote } from '../../agent/history.js';
import { HermesError } from '../../base/errors.js';
import { belongsToLane, type FixedSettings, fixedSettingsOf } from '../../conversation/fixed-settings.js';
import { type OpenSession, openSession } from '../../conversation/open-session.js';
import type { Registration } from '../../git/registrations.js';
import { gitDirOf } from '../../git/repository.js';
import { readOverview } from '../../lane/overview.js';
import { isBusy } from '../../lane/record.js';
import { findLaneWithTree, whileVisiting } from '../../lane/visit.js';
import { openTree } from '../../lifecycle/open-tree.js';
import { rememberTerminal } from '../../session/find.js';
import type { Session } from '../../session/store.js';
import { copyPrompt } from '../../session/system-prompts.js';
import { checkTitle, setTitle, suggestTitle } from '../../session/titles.js';
import { holdWhileAlive } from '../../worktree/holds.js';
import { newTreeId, readTreeRecord, updateTreeRecord } from '../../worktree/tree-record.js';
import { openWorkspace } from '../../worktree/workspace.js';
import { sessionAt } from '../command-context.js';
import type { Chat } from './chat.js';
import { type Linking, link } from './link.js';

async function switchTo(
  chat: Chat,
  open: OpenSession,
  created: Linking['created'],
  ...shown: ('banner' | 'recap')[]
): Promise<void> {
  const [old, { session }] = [chat.remote, chat.open];
  const adminDir = session.tree && session.dir === open.session.dir ? gitDirOf(session.dir) : undefined;
  // In one tree the old session goes first, or the new one could not take its lock.
  const letGo = adminDir ? await holdWhileAlive(adminDir, 'a terminal that is changing sessions') : undefined;
  try {
    if (letGo) await old.detach({ keepTree: true });
    const next = await link(open, { ...chat.linking, created });
    if (!letGo) await old.detach().catch(() => {});
    chat.adopt(open, next, ...shown);
  } finally {
    letGo?.();
  }
  const { terminal } = chat.setting.launch;
  if (terminal) rememberTerminal(chat.store, terminal, chat.thread);
}

export async function resume(chat: Chat, wanted: string): Promise<void> {
  const { profile, onNotice } = chat.where;
  const open = await openSession({ profile, onNotice, resume: wanted }, {});
  try {
    if (open.session.thread === chat.thread) chat.say('That is this session.');
    else await switchTo(chat, open, undefined, 'banner', 'recap');
  } finally {
    if (open.context.store !== chat.store) open.context.store.close();
  }
}

/** In the same folder, with the same settings. A branch starts with a copy of the conversation. */
export async function startAnother(chat: Chat, kind: 'new' | 'branch', title: string): Promise<Session> {
  const [{ store }, from, model] = [chat, sessionAt(chat), await chat.model()];
  if (title) checkTitle(title);
  const session = store.atomically(() => {
    const id = store.createSession({
      ...from,
      // In a lane's tree the new session is a guest.
      ...(belongsToLane(from) && { settings: JSON.stringify({ ...fixedSettingsOf(from), own_tree: undefined }) }),
      source: 'interactive',
      thread: undefined,
      part: 1,
      started_at: Date.now(),
    });
    if (title) setTitle(store, id, title);
    if (kind === 'branch')
      for (const message of store.messages(from.id)) store.appendMessage(id, message, { carried: true });
    if (kind === 'branch') copyPrompt(store, from.thread, id);
    if (kind === 'branch' && from.title) suggestTitle(store, id, from.title, 'model');
    return store.session(id) as Session;
  });
  await switchTo(chat, { home: chat.open.home, context: { ...chat.open.context, model }, session }, {});
  return session;
}

const staysOpen = (): HermesError =>
  new HermesError(
    'busy',
    'The session cannot move while it has another terminal, a queue, a goal, a loop, a heartbeat or a command in the background.',
  );

async function refuseUnlessFreeToMove(chat: Chat): Promise<void> {
  const { state, thread } = chat;
  if (
    state.turns.length + state.standing.length + state.background.length > 0 ||
    (await chat.request('viewers', { thread })) > 1
  )
    throw staysOpen();
}

interface Move {
  repo: string;
  tree: Registration;
  /** Without it, the session is a guest there. */
  own?: FixedSettings['own_tree'];
}

/** Detaches, and stores the session's new place. The old tree is left as at the end of a session. */
async function relocate(chat: Chat, { repo, tree, own }: Move): Promise<OpenSession> {
  const [{ store }, model] = [chat, await chat.model()];
  if (!(await chat.remote.detach({ keepSession: true }))) throw staysOpen();
  const old = sessionAt(chat);
  const fixed = { ...fixedSettingsOf(old), own_tree: own, tree_id: readTreeRecord(tree.adminDir).id };
  const session = {
    ...old,
    ...{ cwd: tree.path, dir: tree.path, repo, tree: tree.name, branch: tree.branch },
    settings: JSON.stringify(fixed),
  };
  const content = asNote(
    `The user has moved this session to ${own ? 'a new worktree' : 'another worktree, which may hold work already'}.`,
    `Work in ${tree.path} from now on. What was done in ${old.dir} is not there, unless it has landed.`,
  );
  store.atomically(() => {
    store.saveSession(session);
    if (store.lastMessageId(session.id) > 0) store.appendMessage(session.id, { role: 'user', content });
  });
  // Should the caller fail to connect, the next connection is to the new place.
  chat.open = { home: chat.open.home, context: { ...chat.open.context, model }, session };
  return chat.open;
}

export async function moveToNewTree(chat: Chat, name: string | undefined): Promise<void> {
  const { where } = chat;
  await refuseUnlessFreeToMove(chat);
  const workspace = await openWorkspace(where);
  const lane = await openTree(workspace, { name, signal: where.signal, onCreated: chat.setting.launch.onCreated });
  const move = { repo: workspace.repo.root, tree: lane.tree, own: { base: lane.tree.base } };
  const open = await relocate(chat, move).catch(async (error: unknown) => {
    lane.neverStarted();
    await lane.end();
    throw error;
  });
  chat.adopt(
    open,
    await lane.handOver((setupMarker) => link(open, { ...chat.linking, created: { setupMarker } })),
    'banner',
  );
}

/** The session is a guest there, so that tree stays when it leaves. */
export async function moveToTree(chat: Chat, wanted: string): Promise<void> {
  const [workspace, session] = [await openWorkspace(chat.where), sessionAt(chat)];
  const { name, tree, record } = findLaneWithTree(await readOverview(workspace), wanted);
  if (tree.path === session.dir) return chat.say(`This session is in ${name} already.`);
  if (belongsToLane(session))
    throw new HermesError('usage', `This is the conversation of the lane ${session.tree}, and stays with it.`, {
      hint: '/branch makes a copy that can move.',
    });
  if (record && isBusy(record.state))
    throw new HermesError('busy', `${name} is still running.`, { hint: 'Wait for it, or end it with `hermes stop`.' });
  await refuseUnlessFreeToMove(chat);
  await whileVisiting(workspace, tree, 'a session that is moving in', async () => {
    if (!readTreeRecord(tree.adminDir).id) updateTreeRecord(tree.adminDir, { id: newTreeId() });
    const open = await relocate(chat, { repo: workspace.repo.root, tree });
    chat.adopt(open, await link(open, chat.linking), 'banner');
  });
}
