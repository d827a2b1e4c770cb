/** A plugin's folder, as version 1.0.0 of the Agent Plugins specification describes it. */
import path from 'node:path';
import * as z from 'zod/mini';
import { isRecord } from '../../agent/messages.js';
import { messageOf } from '../../base/errors.js';
import { exists, isInside, readSettingsFile, realPath } from '../../base/files.js';
import { createHash } from '../../base/hash.js';
import { checked, mapValues } from '../../config/entries.js';
import { CALL_SECONDS, CONNECT_SECONDS, type McpServer } from '../mcp/server.js';

export interface Plugin {
  name: string;
  version: string | null;
  description: string | null;
  /** A real path. */
  root: string;
  servers: (McpServer & { transport: 'stdio'; cwd: string })[];
  /** Of what it would run. */
  digest: string;
  /** What was skipped, and why. */
  problems: string[];
}

const schemaOf = (kind: string): string => `https://agent-plugins.org/schemas/1.0.0/${kind}.schema.json`;
const NAME = 'up to 64 lower-case letters, digits, dashes and dots';
const text = z.optional(z.string('text'));

const MANIFEST = {
  $schema: z.literal(schemaOf('plugin'), `"${schemaOf('plugin')}"`),
  name: z.string(NAME).check(z.regex(/^(?!.*(--|\.\.))[a-z0-9]([a-z0-9.-]{0,62}[a-z0-9])?$/, NAME)),
  ...{ version: text, description: text, homepage: text, repository: text, license: text },
  author: z.optional(z.strictObject({ name: text, email: text, url: text }, 'an object with only name, email and url')),
  keywords: z.optional(z.array(z.string('text'), 'a list')),
  extensions: z.optional(z.unknown()),
};

const SERVERS = z.strictObject(
  {
    $schema: z.literal(schemaOf('mcp'), `"${schemaOf('mcp')}"`),
    mcpServers: z.record(z.string(), z.unknown(), 'an object'),
  },
  'an object with only $schema and mcpServers',
);

const STDIO = z.strictObject(
  {
    type: z.literal('stdio', '"stdio", the only kind that a plugin may have here'),
    command: z.string('text'),
    args: z.optional(z.array(z.string('text'), 'a list')),
    env: z.optional(z.record(z.string(), z.string('text'), 'an object')),
    cwd: text,
  },
  'an object with only type, command, args, env and cwd',
);

function contained(folder: string, file: string): string {
  if (isInside(realPath(folder), realPath(file))) return realPath(file);
  throw new Error(`${file} leads out of the plugin's folder`);
}

function readJson(root: string, name: string): unknown {
  const source = readSettingsFile(contained(root, path.join(root, name)));
  return source === undefined ? undefined : JSON.parse(source);
}

function serverOf(plugin: string, name: string, value: unknown, root: string, data: string): Plugin['servers'][number] {
  const { command, args = [], env = {}, cwd = './' } = checked(STDIO, value);
  const places = { PLUGIN_ROOT: root, PLUGIN_DATA: data };
  const fill = (given: string): string =>
    given.replace(/\$\{(PLUGIN_ROOT|PLUGIN_DATA)\}/g, (_, key: keyof typeof places) => places[key]);
  if (Object.keys(places).some((key) => key in env)) throw new Error('env may not set PLUGIN_ROOT or PLUGIN_DATA');
  if (!/^(\.\/.+|[^/\s]+)$/.test(command))
    throw new Error('command must be the name of a program, or a path that starts with ./');
  const [, start] = /^(?:\.\/|\$\{(PLUGIN_ROOT|PLUGIN_DATA)\}(?:\/|$))/.exec(cwd) ?? [null, null];
  if (start === null) throw new Error('cwd must start with ./, or with the placeholder of PLUGIN_ROOT or PLUGIN_DATA');
  return {
    ...{ name: name === plugin ? name : `${plugin}.${name}`, plugin, isTrusted: true, transport: 'stdio' },
    ...{ connectMs: 1000 * CONNECT_SECONDS, callMs: 1000 * CALL_SECONDS },
    command: [command.startsWith('./') ? contained(root, path.join(root, command)) : command, ...args.map(fill)],
    env: { ...mapValues(env, fill), ...places },
    cwd: contained(start === 'PLUGIN_DATA' ? data : root, path.resolve(root, fill(cwd))),
  };
}

/** Throws if its manifest is not valid. Any other fault costs only the part that has it. */
export function readPlugin(folder: string, dataOf: (name: string) => string): Plugin {
  const root = realPath(folder);
  if (!exists(path.join(root, 'plugin.json')))
    throw new Error('it has no plugin.json at its top, so it is not an Agent Plugins package');
  const attempt = <T>(what: string, read: () => T, failed: (message: string) => T): T => {
    try {
      return read();
    } catch (error) {
      return failed(`${what}: ${messageOf(error).replace(/\.$/, '')}`);
    }
  };
  const manifest = attempt(
    'plugin.json',
    () => checked(z.looseObject(MANIFEST, 'an object'), readJson(root, 'plugin.json')),
    (message) => {
      throw new Error(message);
    },
  );
  const { name, version = null, description = null, extensions = {} } = manifest;
  const ignored = [
    ...Object.keys(manifest).filter((key) => !Object.hasOwn(MANIFEST, key)),
    ...(isRecord(extensions) ? [] : ['extensions']),
  ];
  const problems = ignored.map((key) => `ignored the key ${key} in plugin.json`);
  const skip = (message: string): never[] => {
    problems.push(`skipped ${message}`);
    return [];
  };
  const entries = attempt(
    'mcp.json',
    () => {
      const file = readJson(root, 'mcp.json');
      return file === undefined ? [] : Object.entries(checked(SERVERS, file).mcpServers);
    },
    skip,
  );
  const servers = entries.flatMap(([key, value]) =>
    attempt(`the server ${key}`, () => [serverOf(name, key, value, root, dataOf(name))], skip),
  );
  const running = entries.filter(([key]) => servers.some((one) => [key, `${name}.${key}`].includes(one.name)));
  const digest = createHash('sha256').update(JSON.stringify(running)).digest('hex');
  return { name, version, description, root, servers, digest, problems };
}
