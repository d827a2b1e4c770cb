/** `hermes -z /NAME`: a slash command with no terminal, no model, and no new session or tree. */
import { HermesError } from '../../base/errors.js';
import { resolveHome } from '../../config/home.js';
import { loadSettings } from '../../config/settings.js';
import { type Launch, openSession, type SessionChoice } from '../../conversation/open-session.js';
import { complain, printJson, printLines } from '../../print/output.js';
import { openSessionStore } from '../../session/store.js';
import type { CommandContext } from '../command-context.js';
import { commandsAt, dispatch, interpret } from './table.js';

/** Returns the exit code, or the prompt to send if the line names no command. */
export async function runHeadless(
  line: string,
  options: SessionChoice & { json?: boolean; signal: AbortSignal },
  launch: Launch,
): Promise<number | string> {
  const home = resolveHome(options);
  const settings = await loadSettings(home, () => {});
  const where = { ...options, repo: options.dir ?? options.repo };
  const call = interpret(line, await commandsAt({ settings, where }, false));
  if (typeof call === 'string') return call;
  if (!call.command && !call.isAlias) return line;
  if (options.createIfMissing || options.worktree || options.name) {
    throw new HermesError('usage', `/${call.name} makes no session and no tree.`, {
      hint: 'To send it to the model as text, use --query-file.',
    });
  }
  const { session, context: opened } =
    options.resume === undefined
      ? { session: undefined, context: { settings, store: openSessionStore(home) } }
      : await openSession(options, launch);
  const [lines, errors]: [string[], string[]] = [[], []];
  const context: CommandContext = {
    ...{ store: opened.store, settings: opened.settings, thread: session?.thread },
    where: {
      ...options,
      repo: session ? (session.tree && session.repo) || session.cwd : (options.dir ?? options.repo),
    },
    print: (more) => (options.json ? void lines.push(...more) : printLines(more)),
    complain(message) {
      errors.push(message);
      complain('error', message);
    },
  };
  await dispatch(call, context).finally(() => context.store.close());
  if (options.json)
    printJson({
      command: call.command?.name,
      lines: lines.map((one) => process.getBuiltinModule('node:util').stripVTControlCharacters(one)),
      errors,
    });
  return errors.length > 0 ? 1 : 0;
}
