/** The entries of `mcp_servers`, ready to connect to. */
import os from 'node:os';
import path from 'node:path';
import {
  checkEntry,
  checkWebUrl,
  mapValues,
  pairs,
  readEntries,
  tidyKeys,
  withVariables,
  words,
} from '../../config/entries.js';
import { withoutTilde } from '../../config/home.js';
import type { Settings } from '../../config/settings.js';
import { amount, flag, list, section, text } from '../../config/values.js';
import type { Environment } from '../../process/environment.js';
import { CALL_SECONDS, CONNECT_SECONDS, type McpServer } from './server.js';

const LONGEST_SECONDS = 24 * 3600;

const SHAPE = {
  ...{ command: text, args: words, env: pairs, cwd: text, url: text, headers: pairs },
  ...{ enabled: flag, disabled: flag, timeout: amount, connect_timeout: amount },
  ...{ transport: text, type: text, trust: text, auth: text },
  tools: section({ include: list, exclude: list }, tidyKeys),
};

/** `variables` fill in `${NAME}`, and `dir` is the session's folder. */
export function configuredServers(
  settings: Settings,
  dir: string,
  variables: Environment,
  warn: (message: string) => void,
): McpServer[] {
  const known: Environment = {
    userHome: os.homedir(),
    workspaceFolder: dir,
    workspaceFolderBasename: path.basename(dir),
    pathSeparator: '/',
    '/': '/',
  };
  return readEntries(settings, 'mcp_servers', warn, (name, value): McpServer | undefined => {
    const { command, url, args = [], cwd, ...entry } = checkEntry(SHAPE, value);
    if (entry.enabled === false || entry.disabled) return undefined;
    if (!command === !url) throw new Error('it needs a command or a url, and not both');
    if (/^oauth/i.test(entry.auth ?? '')) throw new Error('OAuth is not supported. Give a token under headers');
    const fill = (given: string): string =>
      withVariables(given, (variable) => (Object.hasOwn(known, variable) ? known : variables)[variable]);
    const [env, headers] = [mapValues(entry.env, fill), mapValues(entry.headers, fill)];
    const ms = (seconds: number): number => 1000 * Math.min(seconds, LONGEST_SECONDS);
    const common = {
      ...{ name, include: entry.tools?.include, exclude: entry.tools?.exclude },
      ...{ callMs: ms(entry.timeout || CALL_SECONDS), connectMs: ms(entry.connect_timeout || CONNECT_SECONDS) },
      isTrusted: (entry.trust ?? 'full').toLowerCase() === 'full',
    };
    if (command)
      return {
        ...common,
        transport: 'stdio',
        command: [withoutTilde(fill(command)), ...args.map(fill)],
        env,
        cwd: cwd && path.resolve(dir, withoutTilde(fill(cwd))),
      };
    const address = fill(url ?? '');
    checkWebUrl(address);
    return {
      ...common,
      transport: /^sse$/i.test(entry.transport ?? entry.type ?? '') ? 'sse' : 'http',
      url: address,
      headers,
    };
  });
}
