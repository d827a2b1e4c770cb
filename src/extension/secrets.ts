/** The one place that gathers secrets, so that no log, database or message hides fewer of them than another. */
import { loadEnvFile, loadProjectEnvFiles } from '../config/env-file.js';
import { secretsOfProfile } from '../hooks/entry-secrets.js';
import type { Environment } from '../process/environment.js';
import { type Redact, redactor, secretsOf } from '../process/secrets.js';
import { enabledPlugins } from './plugins/installed.js';
import type { Scope } from './scope.js';

export interface SecretSources {
  /** The folders of projects, whose `.env` files count too. */
  dirs?: readonly string[];
  /** Defaults to ours. */
  environment?: Environment;
  /** Such as a key that came from a flag. */
  also?: readonly (string | undefined)[];
}

type Profile = Pick<Scope, 'home' | 'settings'>;

export async function loadSecrets(
  { home, settings }: Profile,
  { dirs = [], environment = process.env, also = [] }: SecretSources = {},
): Promise<string[]> {
  const [variables, plugins, ofProjects] = await Promise.all([
    loadEnvFile(home),
    settings.isSafeMode ? [] : enabledPlugins(home, () => {}),
    Promise.all(dirs.map(loadProjectEnvFiles)),
  ]);
  const ofPlugins = plugins.flatMap(({ servers }) => servers.map(({ env }) => env));
  return [
    ...secretsOfProfile(settings, variables, environment),
    ...[...ofPlugins, ...ofProjects.flat()].flatMap(secretsOf),
    ...also.filter((one) => one !== undefined),
  ];
}

export const loadRedactor = async (profile: Profile, sources?: SecretSources): Promise<Redact> =>
  redactor(await loadSecrets(profile, sources));
