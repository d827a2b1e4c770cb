/** `hermes doctor`: finds what is wrong with this machine's set-up before an agent meets it. */

import { checkModel } from '../agent/check-model.js';
import { apiOf, type ModelConfig, resolveModel } from '../agent/model-config.js';
import { HermesError, messageOf } from '../base/errors.js';
import { exists } from '../base/files.js';
import { count, withoutUrlCredentials } from '../base/text.js';
import { loadEnvFile } from '../config/env-file.js';
import { resolveHome } from '../config/home.js';
import { loadPlatforms } from '../config/platforms.js';
import { configFile, loadSettings, type Settings } from '../config/settings.js';
import { tokenAdvice } from '../forge/forge.js';
import { findForge, whyNoForge } from '../forge/locate.js';
import { runningGateway } from '../gateway/address.js';
import { describePlatforms } from '../gateway/platform-status.js';
import { resolveCommit } from '../git/refs.js';
import { readRegistrations } from '../git/registrations.js';
import { isShallow } from '../git/repository.js';
import { Git } from '../git/run.js';
import { findTrunk, remotesOf } from '../git/trunk.js';
import { describeReadiness, type Finding } from '../inspect/readiness.js';
import { unfinishedLandings } from '../land/journal.js';
import { readLanes } from '../lane/read-log.js';
import { findFolderUsers } from '../process/folder-users.js';
import { isLocal } from '../sandbox/place.js';
import { withSessionStore } from '../session/store.js';
import { hookOf, isApproved } from '../worktree/hooks.js';
import { operationDirs } from '../worktree/journal.js';
import { openWorkspace, type Workspace, type WorkspaceOptions } from '../worktree/workspace.js';
import { checkPlatform } from './platform-checks.js';
import { checkBackend, checkSandbox } from './shell-checks.js';

export interface Check {
  name: string;
  status: 'ok' | 'warning' | 'failed';
  detail: string;
}

/** A check that throws has failed. One that needs an earlier check's result is left out when that failed. */
export async function runChecks(options: WorkspaceOptions & { offline?: boolean }): Promise<Check[]> {
  const checks: Check[] = [];
  const check = async (name: string, find: () => Promise<Finding | Finding[]>): Promise<void> => {
    try {
      for (const found of [await find()].flat()) {
        checks.push(
          typeof found === 'string'
            ? { name, status: 'ok', detail: found }
            : { name, status: 'warning', detail: found.warning },
        );
      }
    } catch (error) {
      const hint = error instanceof HermesError && error.hint ? ` ${error.hint}` : '';
      checks.push({ name, status: 'failed', detail: messageOf(error) + hint });
    }
  };
  const home = resolveHome(options);
  const loaded: { settings?: Settings } = {};

  await check('node', async () => process.version);
  await check('git', checkGit);
  await check('processes', async () => {
    await findFolderUsers([home.root]);
    return process.getuid?.() === 0 ? 'all can be seen' : "your own can be seen; other users' cannot";
  });
  await check('config', async () => {
    const warnings: Finding[] = [];
    loaded.settings = await loadSettings(home, (warning) => warnings.push({ warning }));
    return [exists(configFile(home)) ? configFile(home) : 'the defaults', ...warnings];
  });
  const { settings } = loaded;
  if (!settings) return checks;
  const workspace = await openWorkspace({ ...options, onNotice() {} }, settings).catch(() => undefined);
  await check('sandbox', () => checkSandbox(settings));
  if (!isLocal(settings)) await check('back end', () => checkBackend(workspace ?? { home, settings, tell() {} }));
  await check('sessions', () =>
    withSessionStore(home, (store) => {
      const found = store.get<{ quick_check: string }>('PRAGMA quick_check(1)')?.quick_check;
      if (found !== 'ok') throw new Error(`${store.file} is damaged: ${found}`);
      return store.file;
    }),
  );
  await check('model', async () => {
    const model = resolveModel({}, settings, await loadEnvFile(home));
    const findings = await describeModel(model, options.offline);
    for (const other of model.fallback ?? []) {
      const failed = (error: unknown): Finding[] => [{ warning: `The fallback ${other.model}: ${messageOf(error)}` }];
      findings.push(...(await describeModel(other, options.offline).catch(failed)));
    }
    return findings;
  });
  await check('chats', async () => {
    const [configured, isRunning] = [await loadPlatforms(home), (await runningGateway(home)) !== undefined];
    const statuses =
      configured.length > 0 || isRunning
        ? await withSessionStore(home, (store) => describePlatforms(home, store, isRunning))
        : [];
    for (const status of statuses)
      await check(status.platform, () =>
        checkPlatform(
          status,
          configured.find(({ platform }) => platform === status.platform),
          options.offline,
        ),
      );
    return [];
  });
  await check('repository', () => checkRepository(options, settings));
  if (workspace) await check('new trees', () => checkNewTrees(workspace));
  if (workspace && remotesOf(workspace.repo).length > 0)
    await check('forge', () => checkForge(workspace, options.offline));
  return checks;
}

/** Most work needs none, so only a token that is refused is a failure. */
async function checkForge(workspace: Workspace, offline = false): Promise<Finding> {
  const forge = await findForge(workspace);
  if (!forge) return `none: ${whyNoForge(workspace)}`;
  const { api, repo, token } = forge.address;
  if (!token) return `${repo} at ${api}, with no token. ${tokenAdvice(forge.address)}, to open pull requests`;
  if (!offline) await forge.changedSince(undefined);
  return `${repo} at ${api}${offline ? ' (not called)' : ' takes the token'}`;
}

async function describeModel(model: ModelConfig, offline = false): Promise<Finding[]> {
  const where = `${model.model} at ${withoutUrlCredentials(model.baseUrl)}`;
  if (offline) return [`${where} (not called)`];
  const { context, warning } = await checkModel(model);
  const size = context ? `a context of ${context} tokens` : 'a context of unknown size (set model.context_length)';
  return [
    `${where} answers and calls tools, through the ${apiOf(model)} API, with ${size}`,
    ...(warning ? [{ warning }] : []),
  ];
}

async function checkGit(): Promise<string> {
  const version = await new Git('/').line(['version']);
  const [major = 0, minor = 0] = version.match(/\d+/g)?.map(Number) ?? [];
  if (major * 1000 + minor < 2039) throw new Error(`${version} is too old: 2.39 or newer is needed.`);
  return version;
}

async function checkRepository(options: WorkspaceOptions, settings: Settings): Promise<Finding[]> {
  const warnings: (string | false)[] = [];
  const onNotice = ({ message }: { message: string }): number => warnings.push(message);
  const workspace = await openWorkspace({ ...options, onNotice }, settings).catch((error: unknown) => {
    if (error instanceof HermesError && error.code === 'not-a-repository' && !options.repo) return error;
    throw error;
  });
  if (workspace instanceof HermesError) return [{ warning: workspace.message }];

  const { repo } = workspace;
  const [trunk, registrations] = await Promise.all([
    findTrunk(repo, workspace.repoSettings?.trunk),
    readRegistrations(repo),
  ]);
  const landings = unfinishedLandings(repo).length;
  const trees = registrations.filter(({ place }) => place === 'tree');
  for (const kind of ['setup', 'teardown'] as const) {
    const hook = await hookOf(workspace, kind, repo.root);
    const unapproved = hook.commands.length > 0 && !isApproved(workspace, hook);
    warnings.push(unapproved && `Its ${kind} is not approved. Run \`hermes worktree approve\`.`);
  }
  warnings.push(
    !trunk && 'No trunk was found, so sweeps keep everything. Set trunk in .hermes/worktrees.yaml.',
    isShallow(repo) && 'The clone is shallow, so sweeps keep trees whose merge base is cut off.',
    repo.lfsMissing && 'git-lfs is configured but not installed.',
    trees.some(({ moved }) => moved) && 'Some trees have moved. `hermes worktree prune` repairs them.',
    landings > 0 && 'A landing is running or was interrupted. `hermes land --all` settles it.',
    operationDirs(repo).length > landings &&
      'An operation is running or was interrupted. `hermes worktree prune` settles it.',
  );
  warnings.push(...(await readLanes(repo)).damage.map(({ message }) => message));
  const trunkName = trunk ? `, trunk ${trunk.remoteTip ? `${trunk.remote}/` : ''}${trunk.branch}` : '';
  const summary = `${repo.root}${trunkName}, ${count(trees.length, 'tree')}`;
  return [summary, ...warnings.flatMap((warning) => (warning ? { warning } : []))];
}

/** They start from the remote's trunk as it was last fetched, or else from HEAD. */
async function checkNewTrees(workspace: Workspace): Promise<Finding[]> {
  const { repo, settings, repoSettings } = workspace;
  const remoteTip = settings.worktreeSync ? (await findTrunk(repo, repoSettings?.trunk))?.remoteTip : undefined;
  const commit = remoteTip ?? (await resolveCommit(repo.git, 'HEAD'));
  return commit ? describeReadiness(workspace, commit) : [];
}
