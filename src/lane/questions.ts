/** A lane's approvals and questions go to whoever started it, and also into its log, so that any view can answer. The first answer counts. */

import fs from 'node:fs';
import type { Approve, AskUser } from '../agent/tools/tool.js';
import { randomHex, readIfAny } from '../base/files.js';
import { pause } from '../base/pause.js';
import { answerFile } from '../worktree/lane-files.js';
import type { Question } from './record.js';
import type { LaneRecorder } from './recorder.js';

const POLL_MS = 100;

/** For a process that has nobody to ask. */
export const untilWithdrawn = (signal: AbortSignal): Promise<undefined> =>
  new Promise((resolve) =>
    signal.aborted ? resolve(undefined) : signal.addEventListener('abort', () => resolve(undefined)),
  );

export const approveInLane =
  (recorder: LaneRecorder, approve: Approve): Approve =>
  async (request, signal) => {
    const question = { kind: 'approval' as const, text: request.command, reason: request.reason, choices: [] };
    const askHere = async (over: AbortSignal): Promise<string> => ((await approve(request, over)) ? 'yes' : 'no');
    return /^y/i.test((await firstAnswer(recorder, question, askHere, signal)) ?? '');
  };

export const askInLane =
  (recorder: LaneRecorder, ask: AskUser): AskUser =>
  (question, signal) =>
    firstAnswer(recorder, { kind: 'question', ...question }, (over) => ask(question, over), signal);

async function firstAnswer(
  recorder: LaneRecorder,
  question: Omit<Question, 'id'>,
  askHere: (over: AbortSignal) => Promise<string | undefined>,
  signal: AbortSignal,
): Promise<string | undefined> {
  const [id, answered] = [randomHex(16), new AbortController()];
  const [file, over] = [answerFile(recorder.workspace.repo, id), AbortSignal.any([signal, answered.signal])];
  const fromElsewhere = async (): Promise<string | undefined> => {
    while (await pause(POLL_MS, over)) {
      const text = readIfAny(file);
      if (!text) continue;
      fs.rmSync(file, { force: true });
      return text;
    }
    return undefined;
  };
  recorder.add({ type: 'approval', is_pending: true, question: { id, ...question } });
  let text: string | undefined;
  try {
    text = await Promise.race([askHere(over), fromElsewhere()]);
    return text;
  } finally {
    answered.abort();
    if (recorder.record.state === 'waiting-for-approval')
      recorder.add({ type: 'approval', is_pending: false, text: signal.aborted ? undefined : text });
  }
}
