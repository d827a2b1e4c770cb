/** The user's hooks: those under `hooks` in the config, and Hermes Agent's folders with a `HOOK.yaml`. */
import path from 'node:path';
import { closest } from 'fastest-levenshtein';
import * as z from 'zod/mini';
import { messageOf } from '../base/errors.js';
import { exists, namesIn, readSettingsFile } from '../base/files.js';
import { checkEntry, pairs, readEntries } from '../config/entries.js';
import type { Home } from '../config/home.js';
import type { Settings } from '../config/settings.js';
import { amount, list, loose, text } from '../config/values.js';
import { parseYaml } from '../config/yaml-document.js';
import type { Warn } from '../config/yaml-settings.js';
import { inShell } from '../process/shell.js';
import { SUMMARIES } from './events.js';
import { hooksFolder } from './firing.js';

const FORMATS = ['json', 'slack', 'discord'] as const;
const TIMEOUT_SECONDS = { usual: 10, longest: 3600 };

export type Hook = {
  /** For messages. It holds nothing of the command or the URL, which may be secret. */
  name: string;
  events: string[];
  timeoutMs: number;
} & (
  | { command: string[]; env?: Record<string, string> }
  | { url: string; format: (typeof FORMATS)[number]; headers?: Record<string, string> }
);

const SHAPE = {
  command: text,
  url: text,
  timeout: amount,
  env: pairs,
  headers: pairs,
  format: loose((value) => String(value).trim().toLowerCase(), z.enum(FORMATS, 'json, slack or discord')),
};

const EVENTS = Object.keys(SUMMARIES);

/** `*` stands for all, and `worktree:*` for all of that kind. */
function eventsOf(pattern: string): string[] {
  const wanted = pattern.toLowerCase();
  if (/^command:[\p{L}\p{N}_-]+$/u.test(wanted)) return [wanted];
  return EVENTS.filter((event) => event === wanted || wanted === '*' || event.replace(/:.*/, ':*') === wanted);
}

function fromConfig(pattern: string, value: unknown): Hook[] | undefined {
  const events = eventsOf(pattern);
  // Hermes Agent keeps hooks of other kinds here, such as `pre_tool_call`.
  if (events.length === 0 && !/^(gateway|session|agent|lane|worktree|sweep)\b|:/i.test(pattern.replace('_', ' ')))
    return undefined;
  if (events.length === 0) throw new Error(`there is no such event. The nearest is ${closest(pattern, EVENTS)}`);
  return [value ?? []].flat().map((one: unknown, at): Hook => {
    const short = typeof one === 'string' && { [/^https?:\/\/\S+$/.test(one) ? 'url' : 'command']: one };
    const { command, url, timeout, env, headers, format = 'json' } = checkEntry(SHAPE, short || one);
    const timeoutMs = 1000 * Math.min(timeout || TIMEOUT_SECONDS.usual, TIMEOUT_SECONDS.longest);
    const common = { name: `${pattern} #${at + 1}`, events, timeoutMs };
    if (command && !url) return { ...common, command: inShell(command), env };
    if (url && !command) return { ...common, url, format, headers };
    throw new Error('a hook needs a command or a url, and not both');
  });
}

const CALL_HANDLER = `import asyncio, inspect, json, runpy, sys
context = json.load(sys.stdin)
result = runpy.run_path(sys.argv[1])["handle"](context["event"], context)
if inspect.iscoroutine(result): asyncio.run(result)`;

function fromFolder(dir: string): Hook[] {
  const [file, handler] = [path.join(dir, 'HOOK.yaml'), path.join(dir, 'handler.py')];
  const source = readSettingsFile(file);
  if (source === undefined) return [];
  if (!exists(handler)) throw new Error('it has no handler.py');
  const { events = [] } = checkEntry({ events: list }, parseYaml(file, source).data());
  const command = ['python3', '-c', CALL_HANDLER, handler];
  return [
    { name: path.basename(dir), events: events.flatMap(eventsOf), timeoutMs: 1000 * TIMEOUT_SECONDS.usual, command },
  ];
}

export function readHooks(home: Home, settings: Settings, warn: Warn): Hook[] {
  const ofFolders = namesIn(hooksFolder(home)).flatMap((name) => {
    try {
      return fromFolder(path.join(hooksFolder(home), name));
    } catch (error) {
      warn(`Ignored the hook ${name}: ${messageOf(error)}`);
      return [];
    }
  });
  return [...readEntries(settings, 'hooks', warn, fromConfig).flat(), ...ofFolders];
}
