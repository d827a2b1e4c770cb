/**
 * An image is a file that is named after its hash, and a marker in a message's text. So it goes wherever text does: the
 * queue, a follow-up, a summary. A marker counts only if its file has that hash, so no one's text can point at another file.
 */
import fs from 'node:fs';
import path from 'node:path';
import { HermesError, messageOf } from '../base/errors.js';
import { lstatIfAny, writeAtomically } from '../base/files.js';
import { hashOnce } from '../base/hash.js';
import { IMAGE_MARKER, MB, size } from '../base/text.js';
import { type Home, privateFolder, withoutTilde } from '../config/home.js';
import type { Message } from './messages.js';
import { readBytes } from './tools/file-access.js';

const MOST_IMAGE_BYTES = 5 * MB;
const MOST_PIXELS = 8000;
/** The newest, in each request. As base64, that many bytes stay under the 20 MB that the strictest provider takes. */
const MOST_SENT = { images: 20, bytes: 14 * MB };

export const imagesFolder = (home: Home): string => path.join(home.dir, 'images');

export interface Image {
  mediaType: `image/${'png' | 'jpeg' | 'gif' | 'webp'}`;
  base64: string;
}

export type SeenMessage = Message & { images?: Image[] };

export const dataUrlOf = ({ mediaType, base64 }: Image): string => `data:${mediaType};base64,${base64}`;

/** Returns its marker, or `undefined` if the bytes are no image. Throws if it is one that models do not take. */
export async function keepImage(folder: string, bytes: Buffer): Promise<string | undefined> {
  const { imageDimensionsFromData } = await import('image-dimensions');
  const { type, width = 0, height = 0 } = imageDimensionsFromData(new Uint8Array(bytes)) ?? {};
  if (!type) return undefined;
  if (type === 'avif' || type === 'heic')
    throw new Error(`it is ${type.toUpperCase()}, and models take PNG, JPEG, GIF and WebP`);
  if (bytes.length > MOST_IMAGE_BYTES || Math.max(width, height) > MOST_PIXELS)
    throw new Error(
      `it has ${size(bytes.length)} and ${width}×${height} pixels, and an image may have ${size(MOST_IMAGE_BYTES)} and ${MOST_PIXELS} on a side`,
    );
  const file = path.join(privateFolder(folder), `${hashOnce('sha256', bytes)}.${type}`);
  writeAtomically(file, bytes, { mode: 0o600 });
  return `[Image: ${file}]`;
}

/** `name` is for the error. */
export async function markerFor(home: Home, name: string, read: () => Buffer): Promise<string> {
  try {
    const marker = await keepImage(imagesFolder(home), read());
    if (!marker) throw new Error('it is no PNG, JPEG, GIF or WebP image');
    return marker;
  } catch (cause) {
    throw new HermesError('usage', `Cannot attach ${name}: ${messageOf(cause).replace(/\.$/, '')}.`, { cause });
  }
}

export const markerForFile = (home: Home, file: string, cwd = '.'): Promise<string> =>
  markerFor(home, file, () => {
    const place = path.resolve(cwd, withoutTilde(file));
    if (!fs.existsSync(place)) throw new Error('there is no such file. Put a name with spaces in quotes');
    return readBytes(fs.realpathSync(place));
  });

function imageAt(file: string, hash: string, type: string): Image | undefined {
  const stats = lstatIfAny(file);
  const bytes = stats?.isFile() && stats.size <= MOST_IMAGE_BYTES ? fs.readFileSync(file) : undefined;
  if (!bytes || hashOnce('sha256', bytes) !== hash) return undefined;
  return { mediaType: `image/${type}` as Image['mediaType'], base64: bytes.toString('base64') };
}

/** An image that is not sent gets a few words in place of its marker. */
export function withImages(history: readonly Message[], canSee: boolean): SeenMessage[] {
  const room = { ...MOST_SENT };
  const seen = history.toReversed().map((message): SeenMessage => {
    if (message.role === 'assistant' || !message.content.includes('[Image: ')) return message;
    const images: Image[] = [];
    const content = message.content.replace(IMAGE_MARKER, (marker, file: string, hash: string, type: string) => {
      if (!canSee) return `[An image, which you cannot see. Say so if it matters. Its file: ${file}]`;
      const image = room.images > 0 && room.bytes > 0 ? imageAt(file, hash, type) : undefined;
      room.bytes -= 0.75 * (image?.base64.length ?? 0);
      if (!image || room.bytes < 0) return `[An image that is no longer shown: ${file}]`;
      room.images--;
      images.push(image);
      return marker;
    });
    return { ...message, content, ...(images.length > 0 && { images }) };
  });
  return seen.reverse();
}

export async function withAttached(prompt: string, files: readonly string[] | undefined, home: Home): Promise<string> {
  return [prompt, ...(await Promise.all((files ?? []).map((file) => markerForFile(home, file))))].join('\n');
}
