import { existsSync, readdirSync, rmSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { keepImage, withImages } from '../../src/agent/images.ts';
import { pruneImages } from '../../src/conversation/prune-images.ts';
import { runTask } from '../../src/index.ts';
import { withStore } from '../../src/session/with-store.ts';
import { APIS } from '../fixtures/apis.ts';
import { hermes } from '../fixtures/cli.ts';
import { imagesIn, png } from '../fixtures/images.ts';
import { useModel } from '../fixtures/runs.ts';
import { scratch, write, writeConfig } from '../fixtures/scratch.ts';

const readsB = (_, n) => (n === 0 ? { tools: [{ name: 'read_file', args: { path: 'b.png' } }] } : { text: 'Seen.' });

test.each(APIS)('%s is sent attached and read images, and again after a resume without their files', async (api) => {
  const [dir, model] = [write(scratch(), { 'a.png': png(3), 'b.png': png(4) }), await useModel(readsB)];
  writeConfig(`model:\n  api: ${api}\n`);
  const { session_id, answer } = await runTask({ dir, prompt: 'Look', images: [join(dir, 'a.png')] });
  expect(answer).toBe('Seen.');
  for (const name of ['a.png', 'b.png']) rmSync(join(dir, name));
  await runTask({ resume: session_id, prompt: 'Again' });
  expect(model.requests.map((request) => imagesIn(request, api))).toEqual([
    [png(3)],
    [png(3), png(4)],
    [png(3), png(4)],
  ]);
});

test('a model without vision is told of the image in words, and so is the user', async () => {
  const body = { error: { message: 'Invalid content type. image_url is only supported by certain models.' } };
  const model = await useModel((request) =>
    imagesIn(request).length > 0 ? { status: 400, body } : { text: 'Blind.' },
  );
  const { stdout, stderr } = await hermes(write(scratch(), { 'a.png': png() }), ['--image', 'a.png', '-z', 'Look']);
  expect(stdout).toBe('Blind.');
  expect(stderr).toContain('scripted did not take the images');
  expect(model.requests.at(-1).messages.at(-1).content).toContain('An image, which you cannot see.');
});

test('what is no image, or too large, is refused before any request', async () => {
  const [dir, model] = [write(scratch(), { 'a.png': 'text', 'wide.png': png(8001) }), await useModel(readsB)];
  const attach = (name) => runTask({ dir, prompt: 'Look', images: [join(dir, name)] });
  await expect(attach('a.png')).rejects.toThrow('it is no PNG, JPEG, GIF or WebP image');
  await expect(attach('wide.png')).rejects.toThrow('8001×1 pixels');
  await expect(attach('none.png')).rejects.toThrow(/Cannot attach .*none.png/);
  expect(model.requests).toEqual([]);
});

test('a request holds only the newest of many large images', async () => {
  const large = (n) => keepImage(scratch(), Buffer.concat([png(n), Buffer.alloc(4_400_000)]));
  const history = (await Promise.all([1, 2, 3, 4, 5].map(large))).map((content) => ({ role: 'user', content }));
  expect(withImages(history, true).map(({ images = [] }) => images.length)).toEqual([0, 0, 1, 1, 1]);
});

test('text cannot have a file sent by naming it as an image', () => {
  const name = `${'a'.repeat(64)}.png`;
  const [message] = withImages(
    [{ role: 'user', content: `[Image: ${write(scratch(), { [name]: png() })}/${name}]` }],
    true,
  );
  expect(message).toEqual({ role: 'user', content: expect.stringContaining('no longer shown') });
});

test('an old image goes only when no session names it', async () => {
  await useModel(() => ({ text: 'Seen.' }));
  const [dir, images] = [write(scratch(), { 'a.png': png() }), join(process.env.HERMES_HOME, 'images')];
  await runTask({ dir, prompt: 'Look', images: [join(dir, 'a.png')] });
  const [[named], unnamed, fresh] = [readdirSync(images), `${'a'.repeat(64)}.png`, `${'b'.repeat(64)}.png`];
  write(images, { [unnamed]: '', [fresh]: '' });
  for (const name of [named, unnamed]) utimesSync(join(images, name), 1, 1);
  await withStore({}, pruneImages);
  expect([named, unnamed, fresh].map((name) => existsSync(join(images, name)))).toEqual([true, false, true]);
});
