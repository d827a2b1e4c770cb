import { messageOf } from '../../base/errors.js';
import type { Environment } from '../../process/environment.js';
import { lineReader } from '../../process/lines.js';
import { type Redact, redactAll } from '../../process/secrets.js';
import { describeEnd, runUnattended } from '../../process/shell.js';
import type { TurnResult } from '../agent.js';
import type { AgentEvent } from '../events.js';
import { addUsage, asDollars, isRecord, noUsage, parseObject } from '../messages.js';
import { oneLine } from '../model/failure.js';
import { OutputBuffer } from '../tools/clip.js';
import type { ExternalAgent } from './presets.js';
import type { Transcript } from './readers.js';

export interface ExternalRun {
  cwd: string;
  /** The whole environment. It holds the agent's own keys. */
  env: Environment;
  redact: Redact;
  signal?: AbortSignal;
  onEvent?(event: AgentEvent): void;
  /** Each line that is no event. */
  onOutput?(line: string): void;
}

const MAX_RECORD_CHARS = 32 << 20;

/** A prompt that starts with a dash must not read as an option. */
const withPrompt = (word: string, prompt: string): string =>
  word.replaceAll('{prompt}', (_, at: number) => (at === 0 && prompt.startsWith('-') ? ` ${prompt}` : prompt));

/** One headless turn of another agent. A failure is a result. */
export async function runExternal(agent: ExternalAgent, prompt: string, run: ExternalRun): Promise<TurnResult> {
  const { cwd, env, redact, signal } = run;
  const emit = (event: AgentEvent): void => run.onEvent?.(redactAll(event, redact));
  const plain = new OutputBuffer();
  let [usage, steps, answer, complaint] = [noUsage(), 1, '', ''];
  let failure: string | undefined;
  const sum = (counts: unknown[]): number => counts.reduce((total: number, one) => total + (Number(one) || 0), 0);
  const transcript: Transcript = {
    said(text, more) {
      if (typeof text === 'string') answer = more ? answer + text : text;
    },
    called(name, input) {
      if (answer.trim()) run.onOutput?.(redact(answer));
      answer = '';
      const { command, file_path, filePath, path, pattern } = isRecord(input) ? input : {};
      const target = [file_path, filePath, path, pattern].find((one) => typeof one === 'string') ?? '';
      const subject = typeof command === 'string' ? command : `${name} ${target}`;
      emit({ type: 'tool-start', id: `${steps}`, name: 'terminal', subject });
      emit({ type: 'step', step: ++steps });
    },
    used(input, output, cached, cost) {
      const spent = {
        ...{
          input_tokens: sum(input),
          output_tokens: sum(output),
          total_tokens: sum([...input, ...output]),
          cached_tokens: sum([cached]),
        },
        // They report 0 for a model whose price they do not know.
        cost_usd: asDollars(cost) || null,
      };
      usage = addUsage(usage, spent);
      emit({ type: 'usage', usage: spent, cost: spent.cost_usd ?? undefined });
    },
    failed(text) {
      failure = text === undefined ? undefined : String(text);
    },
  };
  const stdout = lineReader((line) => {
    const record = agent.reader && line.startsWith('{') ? parseObject(line) : undefined;
    if (record) return agent.reader?.(record, transcript);
    plain.add(`${line}\n`);
    run.onOutput?.(redact(line));
  }, MAX_RECORD_CHARS);
  const stderr = lineReader((line) => {
    if (line.trim()) complaint = line;
    run.onOutput?.(redact(line));
  });

  const input = agent.headless.some((word) => word.includes('{prompt}')) ? undefined : prompt;
  const command = agent.headless.map((word) => withPrompt(word, prompt));
  const onOutput = (text: string, from: string): void => (from === 'stdout' ? stdout : stderr).add(text);
  try {
    const result = await runUnattended(command, { cwd, env: { ...env, PWD: cwd }, input, signal, onOutput });
    for (const reader of [stdout, stderr]) reader.end();
    if (result.end === 'interrupted') return { status: 'interrupted', answer: '', steps, usage };
    if (failure === undefined && result.end === 'exited' && result.exitCode === 0) {
      return { status: 'done', answer: answer ? redact(answer) : plain.text(redact).trimEnd(), steps, usage };
    }
    failure = failure ? `${agent.name} failed: ${failure}` : `${agent.name} ${describeEnd(result)}. ${complaint}`;
  } catch (error) {
    [failure, steps] = [messageOf(error), 0];
  }
  return { status: 'failed', answer: '', error: oneLine(redact(failure), 600), steps, usage };
}
