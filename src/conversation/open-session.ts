/** Finds the session that a run means, or creates it with its tree. */

import path from 'node:path';
import type { AgentFlags } from '../agent/flags.js';
import { resolveModel } from '../agent/model-config.js';
import { HermesError } from '../base/errors.js';
import { lstatIfAny, realPath } from '../base/files.js';
import { createHash } from '../base/hash.js';
import { loadEnvFile } from '../config/env-file.js';
import { type Home, privateFolder, resolveHome } from '../config/home.js';
import { loadSettings, type Settings } from '../config/settings.js';
import { projectsOf } from '../extension/scope.js';
import { readRecord } from '../lane/read-log.js';
import type { TreeOptions } from '../lifecycle/open-tree.js';
import { withMutex } from '../process/mutex.js';
import { checkShell } from '../sandbox/shell.js';
import { findSession, lastSessionAt, latestSession, lookUpSession, rememberTerminal } from '../session/find.js';
import type { Session, SessionStore, Source } from '../session/store.js';
import { checkTitle, setTitle, titleKey } from '../session/titles.js';
import { openWorkspace, type Workspace, type WorkspaceOptions, workspaceIfAny } from '../worktree/workspace.js';
import type { SessionContext } from './context.js';
import {
  type FixedSettings,
  fixedModel,
  fixedSettingsOf,
  fixSettings,
  refuseChanges,
  settingsOf,
} from './fixed-settings.js';
import { treeHere, whereToResume } from './resume-place.js';
import {
  createSessionAt,
  folderInOwnTree,
  folderInPlace,
  folderInSharedTree,
  type WorkingFolder,
} from './working-folder.js';

export interface TreeChoice {
  /** The new tree's name. */
  name?: string;
  /** What the new tree starts from. */
  base?: string;
  /** The branch to work on. It is created if there is none of that name, here or on a remote. */
  branch?: string;
  /** The only folders to check out. */
  sparse?: readonly string[];
  /** Start from a copy of the checkout's HEAD and uncommitted work. */
  carry?: boolean;
}

export interface SessionChoice extends WorkspaceOptions, TreeChoice, AgentFlags {
  /** Work in a new tree. Defaults to true if `name`, `base`, `branch` or `sparse` is given, and otherwise to the `worktree` setting. */
  worktree?: boolean;
  /** Continue the session with this id or title, or with `latest` the newest of this repository or folder. */
  resume?: string;
  /** Take a checkpoint before each turn also outside a tree, so that `undo` works in the main checkout. */
  checkpoints?: boolean;
  /** If no session has the title in `resume`, create one with it. */
  createIfMissing?: boolean;
  /** Added to the system prompt of this call's turns, and kept out of the session and of trajectories. */
  ephemeralSystemPrompt?: string;
  /** With `resume`, false moves the session to the folder that it is resumed in. */
  restoreCwd?: boolean;
  /** The folder to work in, as `repo` is, but it need not be in a repository. */
  dir?: string;
  signal?: AbortSignal;
}

/** What the CLI or the gateway adds to a run. */
export interface Launch extends Pick<TreeOptions, 'onCreated' | 'leaveLater'> {
  source?: Source;
  /** Names the user's terminal, whose last session `latest` prefers. */
  terminal?: string;
}

export interface OpenSession {
  home: Home;
  context: SessionContext;
  session: Session;
  /** Only for a session that is new. */
  folder?: WorkingFolder;
}

interface Opening {
  options: SessionChoice;
  launch: Launch;
  home: Home;
  settings: Settings;
  variables: Record<string, string>;
  /** Opened on first use, so that a mistake in the flags or the model leaves nothing behind. */
  store(): SessionStore;
}

/** The caller closes `context.store`, and ends the folder. */
export async function openSession(options: SessionChoice, launch: Launch): Promise<OpenSession> {
  const { resume, createIfMissing, dir } = options;
  if (createIfMissing && (resume === undefined || resume === 'latest')) {
    throw new HermesError('usage', '--create-if-missing needs a title, as in -c TITLE.');
  }
  if (dir !== undefined && options.repo !== undefined) throw new HermesError('usage', 'Give --in or --repo, not both.');
  if (dir !== undefined && !lstatIfAny(realPath(dir))?.isDirectory())
    throw new HermesError('not-found', `${dir} is not a folder.`);
  const home = resolveHome(options);
  const [settings, variables, { openSessionStore }] = await Promise.all([
    loadSettings(home, (message) => options.onNotice?.({ level: 'warning', message })),
    loadEnvFile(home),
    import('../session/store.js'),
  ]);
  let opened: SessionStore | undefined;
  const opening: Opening = {
    options,
    launch,
    home,
    settings,
    variables,
    store: () => (opened ??= openSessionStore(home)),
  };
  try {
    const open = await findOrCreate(opening);
    if (launch.terminal) rememberTerminal(open.context.store, launch.terminal, open.session.thread);
    return open;
  } catch (error) {
    opened?.close();
    throw error;
  }
}

async function findOrCreate(opening: Opening): Promise<OpenSession> {
  const { options, home, store } = opening;
  const { resume } = options;
  if (resume === undefined) return create(opening);
  if (options.createIfMissing) {
    const id = createHash('sha1')
      .update(titleKey(checkTitle(resume)))
      .digest('hex');
    return withMutex(path.join(privateFolder(home.dir, 'run'), 'locks', `title-${id}`), () => {
      const found = lookUpSession(store(), resume);
      return found ? reopen(opening, found) : create(opening, resume);
    });
  }
  if (options.worktree || (options.name ?? options.base ?? options.branch ?? options.sparse) !== undefined) {
    throw new HermesError(
      'usage',
      'A resumed session works where it did before, so it takes no -w, --name, --base, --branch or --sparse.',
    );
  }
  if (resume === 'latest') return reopen(opening, await findLatest(opening));
  return reopen(opening, (await sessionOfLane(opening, resume)) ?? findSession(store(), resume));
}

/** Lanes of two repositories may share a name, and then only the first has it as its title. */
async function sessionOfLane(opening: Opening, name: string): Promise<Session | undefined> {
  const titled = lookUpSession(opening.store(), name);
  const repo = (
    await workspaceOf({ ...opening, options: { ...opening.options, onNotice: undefined } }).catch(() => undefined)
  )?.repo;
  if (!repo || titled?.repo === repo.root || name.includes('/')) return undefined;
  const thread = (await readRecord(repo, name))?.session;
  return thread ? opening.store().tipOf(thread) : undefined;
}

const folderOf = ({ dir, repo }: SessionChoice): string => realPath(dir ?? repo ?? process.cwd());

/** `repo` must be one; `dir` and the current folder need not. */
function workspaceOf({ options, settings }: Opening): Promise<Workspace | undefined> {
  return options.repo === undefined
    ? workspaceIfAny({ ...options, repo: options.dir }, settings)
    : openWorkspace(options, settings);
}

async function findLatest(opening: Opening): Promise<Session> {
  const { options, launch, settings, store } = opening;
  const atTerminal =
    launch.terminal && settings.sessions.terminalContinue && (options.dir ?? options.repo) === undefined;
  const own = atTerminal ? lastSessionAt(store(), launch.terminal ?? '') : undefined;
  if (own) return own;
  const repo = (await workspaceOf(opening))?.repo;
  const found = latestSession(store(), { repo: repo?.root, dir: repo?.here?.path ?? folderOf(options) });
  if (found) return found;
  throw new HermesError('not-found', `There is no session to continue in ${repo?.root ?? folderOf(options)}.`, {
    hint: 'Name one from `hermes sessions list`.',
  });
}

function sessionContextOf({ options, home, settings, store }: Opening, model: SessionContext['model']): SessionContext {
  const warn = (message: string): void => options.onNotice?.({ level: 'warning', message });
  return {
    home,
    model,
    settings,
    store: store(),
    warn,
    secrets: [],
    ephemeralSystemPrompt: options.ephemeralSystemPrompt,
  };
}

async function create(opening: Opening, title?: string): Promise<OpenSession> {
  const { options, launch, home, settings, variables } = opening;
  const named = (options.name ?? options.base ?? options.branch ?? options.sparse) !== undefined || options.carry;
  if (named && options.worktree === false)
    throw new HermesError('usage', '--name, --base, --branch, --sparse and --carry need a new tree.');
  const insists = named || options.worktree;
  const workspace = await (insists
    ? openWorkspace({ ...options, repo: options.dir ?? options.repo }, settings)
    : workspaceOf(opening));
  // Before the tree, so that what is wrong with the model or the database leaves nothing behind.
  const context = sessionContextOf(opening, resolveModel(options, settings, variables));
  await checkShell(workspace ?? { home, settings, tell() {} });
  const fixed = { ...fixSettings(context.model, options), checkpoints: options.checkpoints };
  const startedAt = Date.now();
  const folder = await chooseFolder(opening, workspace, insists, fixed);
  try {
    const projects = projectsOf({ dir: folder.place.dir, repo: folder.repo });
    if (fixed.skills)
      await (await import('../extension/skills.js')).checkSkills({ home, settings, projects }, fixed.skills);
    const { store } = context;
    const session = store.atomically(() => {
      const { id } = createSessionAt(context, folder, fixed, launch.source, startedAt);
      if (title) setTitle(store, id, title);
      return store.session(id) as Session;
    });
    return { home, context, session, folder };
  } catch (error) {
    folder.neverStarted();
    await folder.end();
    throw error;
  }
}

async function chooseFolder(
  opening: Opening,
  workspace: Workspace | undefined,
  insists: boolean | undefined,
  fixed: FixedSettings,
): Promise<WorkingFolder> {
  const { options, launch, settings } = opening;
  const { name, base, branch, sparse, carry, signal } = options;
  const standsIn = treeHere(workspace);
  // Someone who stands in a tree means to carry on there.
  if (workspace && (insists || (options.worktree === undefined && settings.worktree && !standsIn))) {
    const { openTree, startingFolder } = await import('../lifecycle/open-tree.js');
    const lane = await openTree(workspace, {
      name,
      base,
      branch,
      sparse,
      carry,
      signal,
      onCreated: launch.onCreated,
      leaveLater: launch.leaveLater,
    });
    fixed.own_tree = { base: lane.tree.base, sparse };
    return folderInOwnTree(workspace, lane, startingFolder(workspace, lane.tree, options));
  }
  if (!workspace || !standsIn)
    return folderInPlace(
      { ...opening, warn: (message) => options.onNotice?.({ level: 'warning', message }) },
      workspace,
      folderOf(options),
    );
  const { reopenTree } = await import('../lifecycle/reopen.js');
  const guest = { name: standsIn, branch: null, since: Date.now(), reason: 'an open session', spareLeftovers: true };
  return folderInSharedTree(workspace, await reopenTree(workspace, guest), folderOf(options));
}

async function reopen(opening: Opening, found: Session): Promise<OpenSession> {
  const { options, home, settings, variables } = opening;
  const store = opening.store();
  let session = store.tipOf(found.thread) ?? found;
  const fixed = fixedSettingsOf(session);
  if (fixed) refuseChanges(session, fixed, options);
  const model = fixed ? fixedModel(session, fixed, options, opening) : resolveModel(options, settings, variables);
  const kept = fixed ? { ...fixed, api: options.api ?? fixed.api } : fixSettings(model, options);
  const where = await whereToResume(
    { options, store, wanted: folderOf(options), workspace: () => workspaceOf(opening) },
    session,
    fixed,
  );
  kept.checkpoints ||= options.checkpoints;
  if (!fixed || where || options.api || options.checkpoints) {
    const stored = where && where.tree !== session.tree ? { ...kept, own_tree: undefined, tree_id: undefined } : kept;
    session = { ...session, ...where, model: model.model, provider: model.provider, settings: JSON.stringify(stored) };
    store.saveSession(session);
  }
  return {
    home,
    context: sessionContextOf({ ...opening, settings: await settingsOf(fixed, home, settings) }, model),
    session,
  };
}
