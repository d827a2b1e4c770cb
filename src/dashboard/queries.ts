/** What a tab can look at, beyond the list of lanes. */

import * as z from 'zod/mini';
import { agentNames, BUILT_IN, checkInstalled, findAgent } from '../agent/external/presets.js';
import { showArchive } from '../api/archives.js';
import { diffLane } from '../api/lanes.js';
import { getSession, listSessions, searchSessions } from '../api/sessions.js';
import { listTrees, readTreeLog } from '../api/sweep.js';
import { readSaved } from '../archive/catalog.js';
import { readCheckpoints } from '../checkpoint/list.js';
import type { Settings } from '../config/settings.js';
import { HEADS, readRefs } from '../git/refs.js';
import { archivesOf } from '../lane/archived.js';
import { searchTitles } from '../session/titles.js';
import { withStore } from '../session/with-store.js';
import { previewPrune } from '../sweep/preview.js';
import { listeningPorts } from '../worktree/ports.js';
import { readTreeRecord } from '../worktree/tree-record.js';
import { openWorkspace } from '../worktree/workspace.js';
import { checkDiffSize, filesOfPatch } from './diff-files.js';
import { method, optionsAt, text, whole } from './method.js';

const MOST_PAIRS = 1000;
const MOST_FILES_OF_PAIR = 20;
const MOST_BRANCHES = 200;
const MOST_REMOVALS = 50;
const MOST_HITS = 50;

function whyNotUsable(name: string, settings: Settings): string | null {
  try {
    const agent = name === BUILT_IN ? undefined : findAgent(name, settings, {});
    if (agent) checkInstalled(agent, agent.headless);
    return null;
  } catch (error) {
    return (error as { code?: string }).code === 'not-found' ? 'not installed' : 'needs settings';
  }
}

export const QUERIES = {
  follow: method({ wanted: z.optional(z.object({ repo: text, name: text, tag: whole })) }, ({ wanted }, { follow }) =>
    follow(wanted),
  ),

  lane: method({ repo: text, name: text }, async ({ repo, name }, { board }) => {
    const watched = board.repo(repo);
    const { lane } = watched.lane(name);
    const { record, tree } = lane;
    const [port, checkpoints] = [
      tree && readTreeRecord(tree.adminDir).port,
      tree ? readCheckpoints(tree.adminDir) : [],
    ];
    const [archive] = (await archivesOf(watched.watcher.workspace.repo, [lane])).values();
    return {
      check: record?.check ?? null,
      landing_check: record?.landing_check ?? null,
      answer: record?.answer ?? null,
      base: record?.base?.description ?? null,
      duration_ms: record?.duration_ms ?? 0,
      turns: checkpoints.filter(({ before }) => before === 'turn').length,
      undoes: checkpoints.at(-1)?.before ?? null,
      has_undone: checkpoints.some(({ before }) => before === 'undo'),
      archive: archive ?? null,
      listening: port ? await listeningPorts(port) : [],
    };
  }),

  diff: method({ repo: text, name: text, turn: z.optional(whole) }, async ({ repo, name, turn }, context) => {
    const chunks: Buffer[] = [];
    let bytes = 0;
    await diffLane(name, { ...optionsAt(context, repo), turn, binary: false }, (chunk) => {
      bytes += chunk.length;
      checkDiffSize(bytes);
      chunks.push(chunk);
    });
    return filesOfPatch(Buffer.concat(chunks).toString());
  }),

  choices: method({ repo: text }, async ({ repo }, context) => {
    const { settings, repo: found } = await openWorkspace(optionsAt(context, repo));
    const branches = [...(await readRefs(found.git, HEADS)).keys()].map((ref) => ref.slice(HEADS.length));
    return {
      agents: agentNames(settings).map((name) => ({ name, problem: whyNotUsable(name, settings) })),
      branches: branches.filter((name) => !name.startsWith(found.branchPrefix)).slice(0, MOST_BRANCHES),
    };
  }),

  clashes: method({ repo: text }, ({ repo }, { board }) => {
    const { conflicts = [], overlaps = [], order = [] } = board.repo(repo).watcher.conflicts ?? {};
    const all = [
      ...conflicts.map((one) => ({ ...one, merges: false })),
      ...overlaps.map((one) => ({ ...one, merges: true })),
    ];
    const pairs = all.slice(0, MOST_PAIRS).map((one) => ({ ...one, files: one.files.slice(0, MOST_FILES_OF_PAIR) }));
    return { pairs, left_out: all.length - pairs.length, order };
  }),

  disk: method({ repo: text }, async ({ repo }, context) => {
    const options = optionsAt(context, repo);
    const [listing, log, saved] = await Promise.all([
      listTrees(options),
      readTreeLog(options),
      readSaved(context.board.repo(repo).watcher.workspace.repo),
    ]);
    const undoable = new Set(saved.filter(({ kind }) => kind !== 'archive').map(({ ref }) => ref));
    const removals = log.filter(({ ref, action }) => ref && undoable.has(ref) && action !== 'restore');
    return { ...listing, removals: removals.slice(-MOST_REMOVALS).reverse() };
  }),

  previewPrune: method({ repo: text }, async ({ repo }, context) =>
    previewPrune(await openWorkspace(optionsAt(context, repo))),
  ),

  archive: method({ repo: text, ref: text }, async ({ repo, ref }, context) => {
    const { patch = '', ...details } = await showArchive(ref, { ...optionsAt(context, repo), patch: true });
    checkDiffSize(patch.length);
    return { ...details, diff: filesOfPatch(patch) };
  }),

  sessions: method({ limit: whole.check(z.lte(5000)) }, ({ limit }, { common }) => listSessions({ ...common, limit })),

  /** It is asked while someone types, so the last word may be only begun. Titles come first. */
  search: method({ query: text }, async ({ query }, { common }) => {
    const hits = await searchSessions(query.replace(/[a-z\d]{3}$/i, '$&*'), { ...common, limit: MOST_HITS });
    const titled = await withStore(common, (store) => searchTitles(store, query, MOST_HITS));
    return [...titled.map(({ id, title, cwd }) => ({ session_id: id, title, excerpt: cwd })), ...hits];
  }),

  /** Only its messages after the first `from`. `newest` is the part in which a session that was summarised goes on. */
  session: method({ id: text, from: z.int().check(z.gte(0)) }, async ({ id, from }, { common }) => {
    const { messages, ...session } = await getSession(id, common);
    const newest = await withStore(common, (store) => store.tipOf(session.thread)?.id ?? session.id);
    return { ...session, newest, messages: messages.slice(from) };
  }),
};
