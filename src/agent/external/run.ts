/** One headless turn of another agent's program, in its earlier conversation if it still has that. A failure is a result. */
import { randomUUID } from 'node:crypto';
import { messageOf } from '../../base/errors.js';
import { lineReader } from '../../process/lines.js';
import { describeEnd, runUnattended } from '../../process/shell.js';
import { parseObject } from '../messages.js';
import type { TurnResult } from '../options.js';
import { OutputBuffer } from '../tools/clip.js';
import { fillCommand, mentions } from './command-line.js';
import type { ExternalAgent } from './presets.js';
import { type ExternalRun, Transcript } from './transcript.js';

export const MAX_RECORD_CHARS = 32 << 20;

export const notResumed = (name: string): string =>
  `${name} could not resume its conversation, so it starts a new one with the whole task.`;

/** `gitFolders` are those that a commit writes to. */
export async function runExternal(agent: ExternalAgent, run: ExternalRun, gitFolders: string[]): Promise<TurnResult> {
  const { name, headless, resume, reader } = agent;
  const earlier = run.conversation.id;
  if (resume && earlier) {
    const transcript = new Transcript(run);
    const values = { prompt: run.prompt(true), session: earlier, gitFolders };
    const result = await runProgram(agent, resume, values, run, transcript);
    // Each words it differently, but all of them refuse a conversation that is gone before they do anything else.
    if (result.status !== 'failed' || result.steps === 0 || transcript.hasBegun) return result;
    transcript.emit({ type: 'notice', text: notResumed(name) });
  }
  const [transcript, session] = [new Transcript(run), randomUUID()];
  if (resume && (!reader || mentions(headless, 'session'))) transcript.opened(session);
  return runProgram(agent, headless, { prompt: run.prompt(false), session, gitFolders }, run, transcript);
}

async function runProgram(
  { name, reader }: ExternalAgent,
  words: readonly string[],
  values: Parameters<typeof fillCommand>[1],
  { cwd, env, within, redact, signal }: ExternalRun,
  transcript: Transcript,
): Promise<TurnResult> {
  const plain = new OutputBuffer();
  let complaint = '';
  const stdout = lineReader((line) => {
    const record = reader && line.startsWith('{') ? parseObject(line) : undefined;
    if (record) return reader?.(record, transcript);
    if (!reader && line.trim()) transcript.hasBegun = true;
    plain.add(`${line}\n`);
    transcript.printed(line);
  }, MAX_RECORD_CHARS);
  const stderr = lineReader((line) => {
    if (line.trim()) complaint = line;
    transcript.printed(line);
  });

  const input = mentions(words, 'prompt') ? undefined : values.prompt;
  const onOutput = (text: string, from: string): void => (from === 'stdout' ? stdout : stderr).add(text);
  try {
    const result = await runUnattended(fillCommand(words, values), { cwd, env, within, input, signal, onOutput });
    for (const lines of [stdout, stderr]) lines.end();
    if (result.end === 'interrupted') return transcript.interrupted();
    const { failure } = transcript;
    if (failure === undefined && result.end === 'exited' && result.exitCode === 0)
      return transcript.done(plain.text(redact).trimEnd());
    return transcript.failedWith(
      failure ? `${name} failed: ${failure}` : `${name} ${describeEnd(result)}. ${complaint}`,
    );
  } catch (error) {
    return transcript.failedWith(messageOf(error), 0);
  }
}
