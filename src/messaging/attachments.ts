/** Files that come with a message. They are kept outside any tree, so that none lands by accident. */
import fs from 'node:fs';
import path from 'node:path';
import { HermesError, messageOf } from '../base/errors.js';
import { lstatIfAny, namesIn, writeAtomically } from '../base/files.js';
import { MB, MINUTE_MS } from '../base/text.js';
import { type Home, privateFolder } from '../config/home.js';
import type { Adapter } from '../platforms/adapter.js';
import type { Attachment, ReceivedMessage } from '../session/inbox.js';

const MOST_BYTES = 20 * MB;
const MOST_FILES = 10;
const TIMEOUT_MS = 2 * MINUTE_MS;

const folderOf = (home: Home): string => path.join(home.dir, 'attachments');

async function download(adapter: Adapter, attachment: Attachment, signal: AbortSignal): Promise<Buffer> {
  const tooLarge = new Error(`it is over the limit of ${MOST_BYTES / MB} MB`);
  if ((attachment.size ?? 0) > MOST_BYTES) throw tooLarge;
  const response = await adapter.download(attachment, AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]));
  if (!response.ok) throw new Error(`its server answered ${response.status}`);
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of response.body ?? []) {
    bytes += chunk.length;
    if (bytes > MOST_BYTES) throw tooLarge;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** The message's text, and then where its files are. Throws unless all of them could be saved. */
export async function promptWithAttachments(
  home: Home,
  adapter: Adapter,
  { id, text, attachments }: ReceivedMessage,
  signal: AbortSignal,
): Promise<string> {
  if (attachments.length > MOST_FILES) throw new HermesError('usage', `A message may have ${MOST_FILES} files.`);
  const lines: string[] = [];
  for (const [at, attachment] of attachments.entries()) {
    const name = attachment.name
      .replace(/[^\p{L}\p{N}._-]+/gu, '_')
      .slice(-60)
      .toWellFormed();
    const bytes = await download(adapter, attachment, signal).catch((cause: unknown) => {
      signal.throwIfAborted();
      throw new HermesError('failed', `${name} was not taken: ${messageOf(cause)}.`);
    });
    const file = path.join(privateFolder(folderOf(home)), `${id}-${at + 1}-${name}`);
    writeAtomically(file, bytes, { mode: 0o600 });
    lines.push(`[The user attached a file, which is at ${file}]`);
  }
  return [text, ...lines].filter(Boolean).join('\n');
}

export function forgetAttachmentsBefore(home: Home, time: number): void {
  for (const name of namesIn(folderOf(home)).filter((one) => /^\d+-\d+-/.test(one))) {
    const file = path.join(folderOf(home), name);
    if ((lstatIfAny(file)?.mtimeMs ?? time) < time) fs.rmSync(file, { force: true });
  }
}
