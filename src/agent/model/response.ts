import { createParser } from 'eventsource-parser';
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
  const events: string[] = [];
  // Some servers leave out the blank line between two events.
  const parser = createParser({ onEvent: ({ data }) => events.push(...data.split('\n')) });
  let document = '';
  let first: string | undefined;
  let received = 0;
  for await (const bytes of response.body ?? []) {
    onBytes();
    received += bytes.length;
    if (received > MAX_RESPONSE_BYTES) throw new ModelFailure('fatal', 'The reply passed the limit of 128 MB.');
    const text = decoder.decode(bytes, { stream: true });
    first ??= text.trimStart()[0];
    if (first === '<') {
      throw new ModelFailure('fatal', 'The endpoint answered with a web page. Check the base URL; most end in /v1.');
    }
    if (first === '{') document += text;
    else parser.feed(text);
    for (const data of events.splice(0)) yield* payloadIn(data.trim());
  }
  if (first === '{') yield* [objectIn(document), 'done' as const];
  parser.feed('\n\n');
  for (const data of events) yield* payloadIn(data.trim());
}

function payloadIn(data: string): Payload[] {
  if (!data || data === 'null') return [];
  return [data === '[DONE]' ? 'done' : objectIn(data)];
}

function objectIn(text: string): Record<string, unknown> {
  const object = parseObject(text);
  if (!object) throw new ModelFailure('transient', 'The reply was not valid JSON.');
  return object;
}
