import fs from 'node:fs';
import path from 'node:path';
import { HermesError, messageOf } from '../../base/errors.js';
import { deleteFolder, exists, namesIn } from '../../base/files.js';
import { checkProfileExists, type Home, type HomeOptions, privateFolder, resolveHome } from '../../config/home.js';
import { Git } from '../../git/run.js';
import { withMutex } from '../../process/mutex.js';
import { shelfOf, skillsOn } from '../skills.js';
import {
  dataFolder,
  type PluginRecord,
  pluginsFolder,
  readInstalled,
  readPluginRecord,
  recordFile,
  stateFolder,
  writePluginRecord,
} from './installed.js';
import { readPlugin } from './package.js';
import { fetchPlugin, type Origin, originOf } from './source.js';

export interface PluginInfo {
  name: string;
  version: string | null;
  description: string | null;
  enabled: boolean;
  /** It is not enabled, but its skills are used. */
  skills_only: boolean;
  path: string;
  source: string | null;
  commit: string | null;
  skills: string[];
  /** What it would run. */
  servers: { name: string; command: string[]; cwd: string; env: Record<string, string> }[];
  /** What is skipped, and why. */
  problems: string[];
}

type Options = HomeOptions & { signal?: AbortSignal };

function homeOf(options: HomeOptions): Home {
  const home = resolveHome(options);
  checkProfileExists(home);
  return home;
}

const folderOf = (home: Home, name: string): string => path.join(pluginsFolder(home), name);

/** Hermes Agent's Python plugins may be in the same folder. */
function namesOf(home: Home): string[] {
  const isOurs = (name: string): boolean =>
    exists(path.join(folderOf(home, name), 'plugin.json')) || exists(recordFile(home, name));
  const recorded = namesIn(stateFolder(home, 'records')).flatMap((file) => /^(.*)\.json$/.exec(file)?.[1] ?? []);
  return [...new Set([...namesIn(pluginsFolder(home)).filter(isOurs), ...recorded])].sort();
}

function installedName(home: Home, wanted: string): string {
  const name = namesOf(home).find((one) => one === wanted.toLowerCase());
  if (name) return name;
  throw new HermesError('not-found', `There is no plugin "${wanted}".`, { hint: 'See `hermes plugins list`.' });
}

async function describe(home: Home, name: string): Promise<PluginInfo & { digest?: string }> {
  const { source = null, commit = null, enabled, skills_only = false } = readPluginRecord(home, name) ?? {};
  const known = { name, path: folderOf(home, name), source, commit, skills_only };
  try {
    const plugin = await readInstalled(home, name);
    const { version, description, digest, problems } = plugin;
    const skills = await skillsOn(shelfOf(plugin), (message) => problems.push(message.replace(/^S(.*)\.$/s, 's$1')));
    const servers = plugin.servers.map(
      ({ name, command, cwd, env: { PLUGIN_ROOT: _root, PLUGIN_DATA: _data, ...env } }) => ({
        name,
        command,
        cwd,
        env,
      }),
    );
    return {
      ...known,
      version,
      description,
      enabled: enabled === digest,
      skills: skills.map((skill) => skill.name),
      servers,
      problems,
      digest,
    };
  } catch (error) {
    return {
      ...known,
      version: null,
      description: null,
      enabled: false,
      skills: [],
      servers: [],
      problems: [messageOf(error)],
    };
  }
}

async function infoOf(home: Home, name: string): Promise<PluginInfo> {
  const { digest: _, ...info } = await describe(home, name);
  return info;
}

const alone = <T>(home: Home, work: () => Promise<T>): Promise<T> =>
  withMutex(path.join(privateFolder(home.dir, 'run'), 'locks', 'plugins'), work);

export function listPlugins(options: Options): Promise<PluginInfo[]> {
  const home = homeOf(options);
  return Promise.all(namesOf(home).map((name) => infoOf(home, name)));
}

/** The user may have edited it, so it is only moved. Returns where to. */
function setAside(home: Home, name: string, folder = folderOf(home, name)): string | null {
  if (!exists(folder)) return null;
  const stamp = new Date().toISOString().replace(/[-:.]/g, '');
  const place = path.join(privateFolder(stateFolder(home, 'replaced')), `${name}-${stamp}`);
  fs.renameSync(folder, place);
  return place;
}

/** `admit` throws if that name may not be taken, and gives what to keep of its record. */
function put(
  home: Home,
  origin: Origin,
  signal: AbortSignal | undefined,
  admit: (name: string) => Partial<PluginRecord>,
): Promise<PluginInfo> {
  return alone(home, async () => {
    const scratch = stateFolder(home, 'staging');
    await deleteFolder(scratch);
    try {
      const { dir, commit, leftOut } = await fetchPlugin(origin, privateFolder(scratch), signal);
      const { name } = readPlugin(dir, (own) => dataFolder(home, own));
      const kept = admit(name);
      if (exists(folderOf(home, name)) && (await areAlike(dir, folderOf(home, name)))) await deleteFolder(dir);
      else setAside(home, name);
      writePluginRecord(home, name, { ...kept, version: 1, ...origin, commit });
      if (exists(dir)) fs.renameSync(dir, path.join(privateFolder(pluginsFolder(home)), name));
      const info = await infoOf(home, name);
      return {
        ...info,
        problems: [...info.problems, ...leftOut.map((one) => `left out ${one}, which is no file inside the plugin`)],
      };
    } catch (cause) {
      signal?.throwIfAborted();
      if (cause instanceof HermesError && cause.code === 'exists') throw cause;
      throw new HermesError(
        'failed',
        `Cannot use ${origin.source}: ${messageOf(cause).replace(/\.$/, '')}. Nothing was changed.`,
        { cause },
      );
    } finally {
      await deleteFolder(scratch);
    }
  });
}

async function areAlike(one: string, other: string): Promise<boolean> {
  return (
    (await new Git('/').text(['diff', '--no-index', '--no-ext-diff', '--name-only', '--', one, other], {
      allow: [1],
    })) === ''
  );
}

/** It is left disabled. */
export function installPlugin(source: string, options: Options & { ref?: string }): Promise<PluginInfo> {
  const home = homeOf(options);
  return put(home, originOf(source, options.ref), options.signal, (name) => {
    if (!exists(folderOf(home, name))) return {};
    throw new HermesError('exists', `The plugin ${name} is installed already. Nothing was changed.`, {
      hint: `Run \`hermes plugins update ${name}\`, or remove it first.`,
    });
  });
}

/** It stays enabled only if it would run the same commands. */
export async function updatePlugin(wanted: string, options: Options): Promise<PluginInfo> {
  const home = homeOf(options);
  const name = installedName(home, wanted);
  const { source, ref, subfolder } = readPluginRecord(home, name) ?? {};
  if (!source)
    throw new HermesError(
      'usage',
      `${name} was not installed with \`hermes plugins install\`, so its source is unknown.`,
    );
  return put(home, { source, ref, subfolder }, options.signal, (now) => {
    if (now !== name) throw new Error(`it is now called ${now}`);
    const { enabled, skills_only } = readPluginRecord(home, name) ?? {};
    return { enabled, skills_only };
  });
}

/** `agree` is shown what it would run. What it agreed to is what is enabled, whatever has changed since. */
export async function enablePlugin(
  wanted: string,
  options: Options & { agree(plugin: PluginInfo): Promise<boolean>; skillsOnly?: boolean },
): Promise<PluginInfo> {
  const home = homeOf(options);
  const name = installedName(home, wanted);
  const { digest, ...info } = await describe(home, name);
  if (!digest) throw new HermesError('config', `Cannot enable ${name}: ${info.problems[0]}.`);
  if (await options.agree(info))
    await setEnabled(home, name, options.skillsOnly ? undefined : digest, options.skillsOnly);
  return infoOf(home, name);
}

function setEnabled(home: Home, name: string, enabled: string | undefined, skills_only?: boolean): Promise<void> {
  return alone(home, async () =>
    writePluginRecord(home, name, { ...readPluginRecord(home, name), version: 1, enabled, skills_only }),
  );
}

export async function disablePlugin(wanted: string, options: Options): Promise<PluginInfo> {
  const home = homeOf(options);
  const name = installedName(home, wanted);
  await setEnabled(home, name, undefined);
  return infoOf(home, name);
}

export async function removePlugin(
  wanted: string,
  options: Options,
): Promise<{ name: string; moved_to: string | null; data: string | null }> {
  const home = homeOf(options);
  const name = installedName(home, wanted);
  return alone(home, async () => {
    fs.rmSync(recordFile(home, name), { force: true });
    return {
      name,
      moved_to: setAside(home, name),
      data: setAside(home, `${name}-data`, dataFolder(home, name)),
    };
  });
}
