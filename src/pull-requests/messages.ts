/** What an agent is told of its pull request, and what is posted there in return. */
import { clip } from '../agent/tools/clip.js';
import { messageOf } from '../base/errors.js';
import { asData, fenced, wrapped } from '../base/markup.js';
import { type CiCheck, ForgeError, type Thread } from '../forge/forge.js';
import type { News } from './news.js';

const [MOST_LOGS, LOG_CHARS, COMMENT_CHARS, HUNK_LINES, ANSWER_CHARS] = [4, 12_000, 8000, 8, 6000];

async function describeFailures(failed: readonly CiCheck[]): Promise<string> {
  const parts: string[] = [];
  for (const [at, { name, explain }] of failed.entries()) {
    const why = await (at < MOST_LOGS ? explain() : Promise.resolve('')).catch((error: unknown) => {
      if (error instanceof ForgeError && error.isPassing && error.status !== 0) throw error;
      return `[Its log cannot be read: ${messageOf(error)}]`;
    });
    parts.push(`${name} failed.\n${clip(why, LOG_CHARS)}`.trim());
  }
  const task =
    'Fix the cause, and do not weaken a test or the CI. If the cause is not your work, change nothing and say so.';
  return `CI has failed on your pull request. ${task}\n\n${asData(parts.join('\n\n'))}`;
}

function describeThread({ line, comments }: Thread, at: number): string {
  const where = line
    ? `${line.path}${line.number ? `:${line.number}` : ''}${line.isOld ? ', before your change' : ''}`
    : 'the whole pull request';
  const said = comments.map(({ author, body }) => `${author}: ${clip(body.replaceAll('\r\n', '\n'), COMMENT_CHARS)}`);
  return [`[${at + 1}] On ${where}`, line?.hunk.split('\n').slice(-HUNK_LINES).join('\n'), ...said]
    .filter(Boolean)
    .join('\n');
}

/** Its first line becomes the subject of the commit. */
export async function promptFor({ failed, threads }: News, note: string | undefined): Promise<string> {
  const review =
    'People with write access have commented on your pull request. Make the changes that they ask for, or say why not. End your answer with a reply to each, on a new line that begins with its number, such as [1].';
  return [
    threads.length === 0 ? 'Fix the failed CI' : `Address the review${failed.length > 0 ? ' and the failed CI' : ''}`,
    note,
    failed.length > 0 && (await describeFailures(failed)),
    threads.length > 0 && `${review}\n\n${asData(threads.map(describeThread).join('\n\n'))}`,
    'Do not push. Your work is committed, checked and pushed for you.',
  ]
    .filter(Boolean)
    .join('\n\n');
}

/** The part of `answer` for the thread with this index, or else all of it. `commit` is what was pushed, if anything. */
export function replyFrom(answer: string, at: number, commit: string | undefined): string {
  const part = answer
    .split(/^(?=\W{0,4}\[\d+])/m)
    .findLast((one) => /^\W{0,4}\[(\d+)]/.exec(one)?.[1] === String(at + 1));
  const words = clip(part?.replace(/^\W{0,4}\[\d+][*:]*/, '').trim() || answer, ANSWER_CHARS);
  const done = commit ? `Pushed ${commit}.` : 'Nothing was changed.';
  return words ? `${done} The agent says:\n\n${fenced(wrapped(words))}` : done;
}

/** `after` is what sets the agent going again. */
export const askForPerson = (after: string, reason: string, answer = ''): string =>
  `This needs a person. The agent goes on after ${after}.\n\n${fenced(`${reason}.\n\n${clip(answer, ANSWER_CHARS)}`.trim())}`;
