/** The secrets that the config's MCP servers and hooks hold, or take from variables. */

import type { Settings } from '../config/settings.js';
import type { Environment } from '../process/environment.js';
import { isSecretName, secretsOf } from '../process/secrets.js';

/** `--api-key`, `X-Api-Key` and `Authorization` too. */
const namesSecret = (name: string): boolean =>
  isSecretName(name.replaceAll('-', '_')) || /^(proxy-)?authorization$/i.test(name);

/** A webhook's secret is a part of its path. */
function inUrl(text: string): string[] {
  if (!/^https?:/i.test(text) || !URL.canParse(text)) return [];
  const { pathname, searchParams } = new URL(text);
  const tokens = pathname.split('/').filter((part) => part.length >= 16 && /\d|[a-z][A-Z]/.test(part));
  return [...tokens, ...[...searchParams].flatMap(([name, value]) => (namesSecret(name) ? value : []))];
}

function secretsIn(value: unknown, name: string, variables: Environment): string[] {
  if (Array.isArray(value))
    return value.flatMap((one, at) => secretsIn(one, /^--?[\w-]+$/.exec(String(value[at - 1]))?.[0] ?? '', variables));
  if (typeof value === 'object')
    return Object.entries(value ?? {}).flatMap(([key, one]) => secretsIn(one, key, variables));
  const text = String(value ?? '').replace(
    /\$\{(?:env:)?(\w+)(?::-([^}]*))?\}/g,
    (_, variable: string, fallback = '') => variables[variable] || fallback,
  );
  const [, flag = name, given = text] = /^(--?[\w-]+)=(.*)/.exec(text) ?? /^([\w-]+): (.*)/.exec(text) ?? [];
  return namesSecret(flag) ? [given, given.replace(/^\w+ /, '')] : [...inUrl(given), ...secretsOf({ '': given })];
}

/** Those in the environment, in the profile's `.env`, and in the entries of its MCP servers and hooks. */
export function secretsOfProfile({ entries }: Settings, variables: Environment, environment: Environment): string[] {
  const inEntries = secretsIn([entries.mcp_servers, entries.hooks], '', { ...variables, ...environment });
  return [...secretsOf(variables), ...secretsOf(environment), ...inEntries];
}
