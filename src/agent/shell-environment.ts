import type { Environment } from '../process/environment.js';
import { isDistinctive, isSecretName } from '../process/secrets.js';

/** Nobody is there to page, edit or answer. `true` as the editor accepts git's own message. */
const UNATTENDED = {
  PAGER: 'cat',
  GIT_PAGER: 'cat',
  MANPAGER: 'cat',
  EDITOR: 'true',
  VISUAL: 'true',
  GIT_EDITOR: 'true',
  GIT_SEQUENCE_EDITOR: 'true',
  GIT_TERMINAL_PROMPT: '0',
  DEBIAN_FRONTEND: 'noninteractive',
  TERM: 'dumb',
  NO_COLOR: '1',
};

export function shellEnvironment(
  modelKey: string,
  passthrough: readonly string[],
  extra: Record<string, string>,
  base: Environment,
): Environment {
  const inherited = Object.entries(base).filter(
    ([name]) => name !== 'FORCE_COLOR' && (!isSecretName(name) || passthrough.includes(name)),
  );
  const env: Environment = { ...Object.fromEntries(inherited), ...UNATTENDED, ...extra };
  for (const [name, value = ''] of Object.entries(env)) {
    // With a dummy key such as `test`, NODE_ENV=test is a coincidence.
    const holdsKey = isDistinctive(modelKey) ? value.includes(modelKey) : isSecretName(name) && value === modelKey;
    if (!holdsKey) continue;
    // Git refuses to start if one of its counted values is missing.
    if (name.startsWith('GIT_CONFIG_VALUE_')) env[name] = '';
    else delete env[name];
  }
  return env;
}
