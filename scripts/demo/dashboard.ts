/** `npm run demo -- --ui`: the dashboard, with lanes in every state. */
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { LLMock } from '@copilotkit/aimock';
import { createHash } from '../../src/base/hash.js';
import type { LaneListing } from '../../src/index.js';
import {
  ARCHIVED,
  AT_WORK,
  anyTask,
  FINISHED,
  LANDED,
  MENDING,
  PROJECT,
  type Reply,
  type Task,
} from './dashboard-tasks.js';
import { bin, heading, home, interrupt, makeProject, run, write } from './stage.js';

/** So that the lanes show a cost. */
const CONFIG = 'model: {default: scripted, input_price: 3, output_price: 15}\n';
/** What the browser needs to start. Hermes and git still read only the settings of the demo. */
const DESKTOP = /^(DISPLAY|WAYLAND_DISPLAY|XAUTHORITY|XDG_.*|DBUS_.*|BROWSER|WSL_.*|HOME)$/;

function repliesTo(prompt: string, system: string): Reply[] {
  const task = [...LANDED, ...FINISHED, ARCHIVED, ...AT_WORK].find((one) => one.prompt === prompt);
  const attempt = Number(/hermes\/[\w-]+\.(\d+)/.exec(system)?.[1] ?? 1);
  if (task) return task.attempts[attempt - 1] ?? task.attempts[0] ?? [];
  if (prompt.includes("'percent'")) return MENDING;
  return anyTask(prompt, `notes/${createHash('sha1').update(prompt).digest('hex').slice(0, 6)}.md`);
}

function scriptModel(model: LLMock): void {
  const respond: Parameters<LLMock['on']>[1] = ({ messages, tools }) => {
    const asked = messages.findLastIndex(({ role }) => role === 'user');
    const replies = repliesTo(String(messages[asked]?.content), String(messages[0]?.content));
    const { say, call } = replies[messages.slice(asked).filter(({ role }) => role === 'tool').length] ?? {};
    if (!tools?.length) return { content: 'Note what was asked' };
    const toolCalls = call && [{ name: call[0], arguments: JSON.stringify(call[1]) }];
    return toolCalls ? { toolCalls, ...(say && { content: say }) } : { content: say ?? 'Done.' };
  };
  const isAtWork = (text: unknown): boolean => AT_WORK.some(({ prompt }) => prompt === text);
  model.on({ predicate: ({ messages }) => isAtWork(messages[1]?.content) }, respond, { latency: 90, chunkSize: 5 });
  model.on({ predicate: () => true }, respond);
}

const lanesOf = (tasks: readonly Task[]): string =>
  tasks.map(({ name, prompt, attempts }) => JSON.stringify({ name, prompt, attempts: attempts.length })).join('\n');

/** `flags` are those of `hermes ui`. */
export async function showDashboard(model: LLMock, flags: readonly string[]): Promise<void> {
  scriptModel(model);
  await makeProject(PROJECT);
  write(path.join(home, '.hermes'), { 'config.yaml': CONFIG });
  heading('Running some lanes, and landing a few');
  await run(bin, ['worktree', 'approve', '--yes']);
  const runLanes = (tasks: readonly Task[]): Promise<unknown> =>
    run(bin, ['run', '--ask', '--jobs=8', '--format=jsonl', '-'], { input: lanesOf(tasks), stdin: 'pipe' });
  await runLanes(LANDED);
  await run(bin, ['land', ...LANDED.map(({ name }) => name)], { reject: false });
  await Promise.all([runLanes(FINISHED), run(bin, ['-w', '--name', ARCHIVED.name, '-z', ARCHIVED.prompt])]);
  await run(bin, ['worktree', 'remove', ARCHIVED.name]);
  const working = runLanes(AT_WORK).catch(() => {});

  heading('The dashboard');
  const desktop = Object.fromEntries(Object.entries(process.env).filter(([name]) => DESKTOP.test(name)));
  const env = { ...desktop, GIT_CONFIG_GLOBAL: path.join(home, '.gitconfig') };
  try {
    await run(bin, ['ui', ...flags], { env, stdout: 'inherit', stderr: 'inherit' });
  } catch (error) {
    if (!interrupt.signal.aborted) throw error;
  } finally {
    interrupt.abort();
    await working;
    await stopLanes();
  }
}

/** What the visitor has started outlives the dashboard, and must not outlive the demo. */
async function stopLanes(): Promise<void> {
  const options = { cancelSignal: new AbortController().signal, reject: false };
  const { lanes }: LaneListing = JSON.parse((await run(bin, ['status', '--json'], options)).stdout);
  const busy = lanes.filter(({ state }) => /queued|working|waiting|checking/.test(state));
  await Promise.all(busy.map(({ name }) => run(bin, ['stop', name], options)));
  if (busy.length > 0) await sleep(500);
}
