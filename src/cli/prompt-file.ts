import { isUtf8 } from 'node:buffer';
import fs from 'node:fs';
import { HermesError, hasCode, messageOf } from '../base/errors.js';
import { decodeText } from '../base/files.js';
import { MB } from '../base/text.js';
import { MAX_PROMPT_BYTES } from '../config/limits.js';

const CAUSES = {
  ENOENT: 'there is no such file',
  EISDIR: 'it is a folder',
};

/** The text as it is, line ends and all, less a byte order mark. `-` is stdin. */
export async function readPromptFile(file: string, what = 'the prompt'): Promise<string> {
  const source = file === '-' ? 'standard input' : file;
  try {
    const chunks: Buffer[] = [];
    let bytes = 0;
    for await (const chunk of (file === '-' ? process.stdin : fs.createReadStream(file)) as AsyncIterable<Buffer>) {
      bytes += chunk.length;
      if (bytes > MAX_PROMPT_BYTES) throw new Error(`it is larger than the limit of ${MAX_PROMPT_BYTES / MB} MB`);
      chunks.push(chunk);
    }
    const whole = Buffer.concat(chunks);
    const text = decodeText(whole);
    if (text.includes('\ufffd') && !isUtf8(whole)) throw new Error('its encoding is unknown; save it as UTF-8');
    if (text.includes('\0')) throw new Error('it is not text; save it as UTF-8');
    return text;
  } catch (cause) {
    const why = Object.entries(CAUSES).find(([code]) => hasCode(cause, code))?.[1] ?? messageOf(cause);
    throw new HermesError('failed', `Cannot read ${what} from ${source}: ${why}.`, { cause });
  }
}
