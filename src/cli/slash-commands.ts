/** What can be typed at the prompt besides a prompt. */
import { HermesError } from '../base/errors.js';
import { duration, parseDuration } from '../base/text.js';
import type { RemoteSession } from '../gateway/remote-session.js';
import type { Standing } from '../session/standing.js';
import type { SessionStore } from '../session/store.js';
import { setTitle } from '../session/titles.js';

interface Context {
  remote: RemoteSession;
  store: SessionStore;
  quit(): void;
}

interface SlashCommand {
  usage: string;
  does: string;
  /** Returns the lines to show. */
  run(text: string, context: Context): Promise<string[]> | string[];
}

function standing(kind: Standing['kind'], does: string): SlashCommand {
  const usage = `/${kind} [${kind === 'goal' ? 'TEXT' : 'INTERVAL PROMPT'} | off]`;
  return {
    usage,
    does,
    async run(given, { remote }) {
      const present = remote.state.standing.find((one) => one.kind === kind);
      if (!given)
        return [
          present
            ? `${present.every_ms ? `Every ${duration(present.every_ms)}: ` : ''}${present.text}`
            : `There is no ${kind}.`,
        ];
      if (/^(off|stop|clear)$/i.test(given))
        return remote.client.request('stand', { kind }).then(() => [`There is now no ${kind}.`]);
      const [, interval = '', rest] = /^(\S+)\s+(.+)/s.exec(given) ?? [];
      const everyMs = kind === 'goal' ? 0 : parseDuration(interval);
      if (everyMs === undefined) throw new HermesError('usage', `Usage: ${usage}, as in /${kind} 10m Check the build`);
      await remote.client.request('stand', { kind, text: kind === 'goal' ? given : rest, everyMs });
      return [`The ${kind} goes on after you leave. End it with /${kind} off.`];
    },
  };
}

const COMMANDS: Record<string, SlashCommand> = {
  help: {
    usage: '/help',
    does: 'show this',
    run: () => Object.values(COMMANDS).map(({ usage, does }) => `${usage.padEnd(36)}${does}`),
  },
  quit: {
    usage: '/quit',
    does: 'leave, as Ctrl+D does',
    run(_, { quit }) {
      quit();
      return [];
    },
  },
  title: {
    usage: '/title [TITLE]',
    does: 'show or set the title',
    run: (title, { remote, store }) => [
      title ? setTitle(store, remote.state.id, title) : (store.session(remote.state.id)?.title ?? 'Untitled'),
    ],
  },
  discard: {
    usage: '/discard',
    does: 'give up the turn whose process died',
    run: async (_, { remote }) => [
      (await remote.client.request('discard', {})) ? 'Discarded.' : 'There is no unknown turn.',
    ],
  },
  goal: standing('goal', 'work turn after turn until it is met'),
  loop: standing('loop', 'run a prompt at an interval'),
  heartbeat: standing('heartbeat', 'run a prompt after so long idle'),
};

/** `undefined` if the line is a prompt, as one that starts with a path is. */
export function runSlashCommand(line: string, context: Context): Promise<string[]> | string[] | undefined {
  const [, name, text = ''] = /^\/([a-z]+)(?:\s+(.*))?$/is.exec(line.trim()) ?? [];
  if (name === undefined) return undefined;
  const command = Object.hasOwn(COMMANDS, name.toLowerCase()) ? COMMANDS[name.toLowerCase()] : undefined;
  if (!command) throw new HermesError('usage', `/${name} is not a command. See /help.`);
  return command.run(text, context);
}
