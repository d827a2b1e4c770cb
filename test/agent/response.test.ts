import { expect, test } from 'vitest';
import { payloadsOf } from '../../src/agent/model/response.ts';

test.for([
  ['plain events', 'data: {"a":"é"}\n\ndata: [DONE]\n\n'],
  ['a byte order mark and CRLF', '\ufeffdata: {"a":"é"}\r\n\r\ndata: [DONE]\r\n\r\n'],
  [
    'comments, names and empty events',
    ': wait\n\nevent: x\ndata:{"a":"é"}\n\ndata:\n\ndata: null\n\ndata: [DONE] \n\n',
  ],
  ['no blank lines and no last line end', 'data: {"a":"é"}\ndata: [DONE]'],
  ['one JSON document', '\n{\n"a":"é"\n}\n'],
])('a reply with %s reads the same, a byte at a time', async ([, text]) => {
  const body = ReadableStream.from([...Buffer.from(text)].map((byte) => Uint8Array.of(byte)));
  const payloads = [];
  for await (const payload of payloadsOf(new Response(body), () => {})) payloads.push(payload);
  expect(payloads).toEqual([{ a: 'é' }, 'done']);
});
