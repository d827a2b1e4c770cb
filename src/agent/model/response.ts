import { MB } from '../../base/text.js';
import { parseObject } from '../messages.js';
import { ModelFailure } from './failure.js';

/** `done` is the stream's own end mark, or the end of a whole JSON body. */
type Payload = Record<string, unknown> | 'done';

const MAX_RESPONSE_BYTES = 128 * MB;

/**
 * Reads server-sent events or one JSON document, whatever the content type claims. The SDK's own reader hides both
 * the end mark and keep-alive comments, which tell a cut stream from a whole one and a slow one from a dead one.
 */
export async function* payloadsOf(response: Response, onBytes: () => void): AsyncGenerator<Payload> {
  const decoder = new TextDecoder();
  let pending = '';
  let first: string | undefined;
  let received = 0;
  for await (const bytes of response.body ?? []) {
    onBytes();
    received += bytes.length;
    if (received > MAX_RESPONSE_BYTES) throw new ModelFailure('fatal', 'The reply passed the limit of 128 MB.');
    const text = decoder.decode(bytes, { stream: true });
    pending += text;
    first ??= text.trimStart()[0];
    if (first === '<') {
      throw new ModelFailure('fatal', 'The endpoint answered with a web page. Check the base URL; most end in /v1.');
    }
    if (first === '{' || !/[\r\n]/.test(text)) continue;
    const lines = pending.split(/[\r\n]+/);
    pending = lines.pop() ?? '';
    for (const line of lines) yield* eventIn(line);
  }
  if (first === '{') yield* [objectIn(pending), 'done' as const];
  else yield* eventIn(pending);
}

function eventIn(line: string): Payload[] {
  const data = line.startsWith('data:') ? line.slice('data:'.length).trim() : '';
  if (!data || data === 'null') return [];
  return [data === '[DONE]' ? 'done' : objectIn(data)];
}

function objectIn(text: string): Record<string, unknown> {
  const object = parseObject(text);
  if (!object) throw new ModelFailure('transient', 'The reply was not valid JSON.');
  return object;
}
