/** The model behind the fleet's agents. It is slow, and it limits their rate. Its server also makes the check flaky. */
import { setTimeout as sleep } from 'node:timers/promises';
import { type Asked, type Reply, serveModel } from '../model.js';
import type { Task } from './tasks.js';

/** A look around, the change, and the answer. */
export const REPLIES_PER_TASK = 3;
const [LIMITED_EVERY, FLAKY_EVERY] = [30, 20];
const KEEP_BOTH = `git diff --name-only --diff-filter=U -z | xargs -0 perl -ni -e 'print unless /^(<{7} |={7}$|>{7} )/'; git add --all`;

export interface Agents {
  url: string;
  config: string;
  /** The tasks whose agents have asked for a reply. */
  begun: Set<string>;
  counts: { limited: number; checks: number; flaky: number };
  close(): void;
}

export const promptOf = ({ name, subject }: Task): string => `${subject} [${name}]`;

function commandsFor(task: Task, told: string): string[] {
  if (told.includes('Resolve the conflicts')) return task.givesUp ? [] : [KEEP_BOTH];
  if (told.includes('The check `')) return task.givesUp ? [] : [task.mend];
  if (told.includes('This is not finished')) return [];
  if (told.includes('no longer fits')) return task.givesUp ? [] : [KEEP_BOTH];
  return ['git status --short', task.command];
}

export async function startAgents(tasks: readonly Task[], replyMs: number): Promise<Agents> {
  const [begun, checked, counts] = [new Set<string>(), new Set<string>(), { limited: 0, checks: 0, flaky: 0 }];
  let requests = 0;
  const script = async ({ messages }: Asked): Promise<Reply> => {
    if (++requests % LIMITED_EVERY === 0) return { waitSeconds: Math.sign(++counts.limited) };
    const task = tasks.find(({ name }) =>
      messages.some(({ role, content }) => role === 'user' && content.includes(`[${name}]`)),
    );
    if (task) begun.add(task.name);
    await sleep(replyMs);
    const turn = messages.slice(messages.findLastIndex(({ role }) => role === 'user'));
    const command =
      task && commandsFor(task, turn[0]?.content ?? '')[turn.filter(({ role }) => role === 'tool').length];
    return command ? { command } : { text: 'Done.' };
  };
  // Only the first check of some files can be flaky, so one more run always tells the truth.
  const statusOf = (path: string): number => {
    if (!path.startsWith('/steady/')) return 404;
    counts.checks += 1;
    const isFlaky = checked.size < checked.add(path).size && checked.size % FLAKY_EVERY === FLAKY_EVERY / 4;
    counts.flaky += Number(isFlaky);
    return isFlaky ? 500 : 200;
  };
  return { ...(await serveModel(script, statusOf)), begun, counts };
}
