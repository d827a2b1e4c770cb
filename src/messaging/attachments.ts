/** Files that come with a message. They are kept outside any tree, so that none lands by accident. */
import fs from 'node:fs';
import path from 'node:path';
import { imagesFolder, keepImage } from '../agent/images.js';
import { HermesError, messageOf } from '../base/errors.js';
import { lstatIfAny, namesIn, writeAtomically } from '../base/files.js';
import { readAtMost } from '../base/http.js';
import { MB, MINUTE_MS } from '../base/text.js';
import { type Home, privateFolder } from '../config/home.js';
import type { Adapter } from '../platforms/adapter.js';
import type { Attachment, ReceivedMessage } from '../session/inbox.js';
import type { VoiceContext } from '../voice/endpoint.js';

const MOST_BYTES = 20 * MB;
const MOST_FILES = 10;
const TIMEOUT_MS = 2 * MINUTE_MS;

const folderOf = (home: Home): string => path.join(home.dir, 'attachments');

async function download(adapter: Adapter, attachment: Attachment, signal: AbortSignal): Promise<Buffer> {
  const tooLarge = new Error(`it is over the limit of ${MOST_BYTES / MB} MB`);
  if ((attachment.size ?? 0) > MOST_BYTES) throw tooLarge;
  const response = await adapter.download(attachment, AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]));
  if (!response.ok) throw new Error(`its server answered ${response.status}`);
  const bytes = await readAtMost(response, MOST_BYTES);
  if (!bytes) throw tooLarge;
  return bytes;
}

/** As each platform names what was spoken into it. */
const VOICE_NOTE = /^(voice|audio_message)[\w-]*\.(ogg|oga|m4a|mp3|mp4|wav|webm)$/;

/** The message's text, and then its voice notes as text, its images, and where its other files are. Throws unless all could be had. */
export async function promptWithAttachments(
  context: VoiceContext & { onHeard(text: string): void },
  adapter: Adapter,
  { id, text, attachments }: ReceivedMessage,
): Promise<string> {
  const { home, signal } = context;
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
    if (VOICE_NOTE.test(name)) {
      lines.push(await (await import('../voice/endpoint.js')).transcribe(bytes, name, context));
      context.onHeard(lines.at(-1) ?? '');
      continue;
    }
    // One that no model takes is still a file.
    const image = await keepImage(imagesFolder(home), bytes).catch(() => undefined);
    if (image) {
      lines.push(image);
      continue;
    }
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
