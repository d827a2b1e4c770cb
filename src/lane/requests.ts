/** Asks a lane that another process runs to stop, or gives its agent a message or an answer. Each request is a file, which that process deletes. */

import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { HermesError } from '../base/errors.js';
import { createAtomically, exists } from '../base/files.js';
import { loadRedactor } from '../extension/secrets.js';
import { mainFolder } from '../git/repository.js';
import { markRun } from '../process/leftovers.js';
import { answerFile, requestsFolder } from '../worktree/lane-files.js';
import type { Workspace } from '../worktree/workspace.js';
import { hasLiveHost } from './live-host.js';
import { findLane, readOverview } from './overview.js';
import { readRecord } from './read-log.js';
import { isBusy, type Question } from './record.js';

const POLL_MS = 100;
const STOP_MS = 60_000;
const STEER_MS = 3000;

/** Returns once it has stopped, and says whether anything was running. */
export async function askToStop(workspace: Workspace, name: string): Promise<boolean> {
  const { repo } = workspace;
  const lane = findLane(await readOverview(workspace), name);
  let { record } = lane;
  const isRunning = async (): Promise<boolean> => (record !== undefined && isBusy(record.state)) || hasLiveHost(record);
  let stopped = await isRunning();
  if (stopped) {
    fs.mkdirSync(requestsFolder(repo), { recursive: true });
    fs.writeFileSync(path.join(requestsFolder(repo), lane.name), '');
  }
  // Whoever heeds the request deletes it. A session may then go straight on to its next turn.
  const isPending = async (): Promise<boolean> =>
    (await isRunning()) && exists(path.join(requestsFolder(repo), lane.name));
  for (const deadline = Date.now() + STOP_MS; await isPending(); record = await readRecord(repo, lane.name)) {
    if (Date.now() > deadline) throw new HermesError('busy', `${lane.name} was asked to stop, and has not yet.`);
    await sleep(POLL_MS);
  }
  // Its process may have died, and left these running.
  if (record && !isBusy(record.state))
    for (const token of record.markers ?? []) stopped = (await markRun(token).stopLeftovers()) > 0 || stopped;
  return stopped;
}

/** Gives a working lane's agent a message, which it reads before its next reply. */
export async function sendMessage(workspace: Workspace, name: string, text: string): Promise<void> {
  const { record } = findLane(await readOverview(workspace), name);
  if (!record?.steerable || !isBusy(record.state))
    throw new HermesError('usage', `${name} has no built-in agent at work.`);
  if (
    !(await handOver(
      workspace,
      path.join(requestsFolder(workspace.repo), `${record.name},${Date.now()}-${process.pid}`),
      text,
    ))
  )
    throw new HermesError('busy', `${name} did not take the message: its agent is not at work just now.`);
}

/** With an `id`, only that question is answered, and never a later one. Returns the question. */
export async function sendAnswer(workspace: Workspace, name: string, answer: string, id?: string): Promise<Question> {
  const question = await openQuestionOf(workspace, name);
  const gone = new HermesError('busy', `That question of ${name} has been answered or withdrawn meanwhile.`);
  if (id !== undefined && id !== question.id) throw gone;
  const text = answer.trim();
  if (!text) throw new HermesError('usage', 'The answer is empty.');
  if (question.kind === 'approval' && !/^(y(es)?|no?)$/i.test(text))
    throw new HermesError('usage', `${name} asks for an approval, so the answer is yes or no.`);
  if (!(await handOver(workspace, answerFile(workspace.repo, question.id), text))) throw gone;
  return question;
}

export async function openQuestionOf(workspace: Workspace, name: string): Promise<Question> {
  const record = (await readRecord(workspace.repo, name)) ?? findLane(await readOverview(workspace), name).record;
  if (record?.question) return record.question;
  const isElsewhere = record?.state === 'waiting-for-approval';
  throw new HermesError('not-found', `${name} ${isElsewhere ? 'asks in its own terminal' : 'waits for no answer'}.`);
}

/** Whether the lane's process took the text. Of two that come under one name, only the first is offered. */
async function handOver(workspace: Workspace, file: string, text: string): Promise<boolean> {
  const redact = await loadRedactor(workspace, { dirs: [mainFolder(workspace.repo)] });
  fs.mkdirSync(path.dirname(file), { recursive: true });
  if (!createAtomically(file, redact(text), 0o600)) return false;
  for (const deadline = Date.now() + STEER_MS; exists(file) && Date.now() < deadline; ) await sleep(POLL_MS);
  if (!exists(file)) return true;
  fs.rmSync(file, { force: true });
  return false;
}
