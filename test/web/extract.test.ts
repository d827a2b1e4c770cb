import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { calls, useCallingModel } from '../fixtures/extensions.ts';
import { HOSTS, hermesInOwnNetwork, lacksOwnNetwork, startSite } from '../fixtures/own-network.ts';
import { useModel } from '../fixtures/runs.ts';
import { scratch, write, writeConfig } from '../fixtures/scratch.ts';

async function extract(site, urls, env = {}) {
  await useCallingModel();
  const prompt = calls(...urls.map((url) => ['web_extract', typeof url === 'string' ? { url } : url]));
  const { stdout, stderr, exitCode } = await hermesInOwnNetwork(
    scratch(),
    ['-t', 'web', '-z', prompt],
    [site.port],
    env,
  );
  expect(exitCode, stderr).toBe(0);
  return JSON.parse(stdout);
}

const redirect = (response, url) => response.writeHead(302, { location: url.searchParams.get('to') }).end();
const typed = (type, body, more) => (response) => response.writeHead(200, { 'content-type': type, ...more }).end(body);

describe.skipIf(lacksOwnNetwork)('web_extract', () => {
  test('gives a page as Markdown, marked as data, and in parts if it is long', async () => {
    const site = await startSite({
      '/': '<!doctype html><title>Guide</title><nav>Menu</nav><script>let x</script><h1>Use</h1><a href="/b">More</a><pre><code>a &lt; b</code></pre>',
      '/latin': typed('text/html; charset=iso-8859-1', Buffer.from('<p>café</p>', 'latin1')),
      '/long': typed('text/plain', `${'x'.repeat(60_000)}END`),
      '/pdf': typed('application/pdf', '%PDF-1.4'),
      '/bomb': typed('text/plain', gzipSync(Buffer.alloc(50e6, 'a')), { 'content-encoding': 'gzip' }),
      '/moved': redirect,
    });
    const at = (path) => `http://public.example:${site.port}${path}`;
    const paths = ['/', '/latin', '/long', '/pdf', '/bomb', '/none', '/moved?to=/latin'];
    const [page, latin, long, pdf, bomb, none, moved, rest] = await extract(site, [
      ...paths.map(at),
      { url: at('/long'), offset: 59_999 },
    ]);
    expect(page).toContain('Guide\n\n# Use\n\n[More](/b)\n\n```\na < b\n```');
    expect(page).not.toMatch(/Menu|let x|doctype/);
    expect(page).toMatch(/^.*\bdata\b/);
    expect(latin).toContain('café');
    expect(long).toMatch(/It has 60003 characters. Go on with offset \d+/);
    expect(rest).toContain('\nxEND');
    expect(pdf).toContain('It is application/pdf, not text');
    expect(bomb).toContain('over the limit of 5');
    expect(none).toMatch(/^HTTP 404/);
    expect(moved).toContain(`${at('/latin')}\n\ncafé`);
  });

  test('refuses private addresses, however they are spelt, resolved or redirected to', async () => {
    const site = await startSite({ '/': 'Private', '/moved': redirect });
    const hosts = [
      'localhost',
      'LOCALHOST.',
      'a.localhost',
      '127.0.0.1',
      '127.1',
      '2130706433',
      '0x7f.1',
      '0.0.0.0',
      '[::1]',
    ];
    hosts.push(
      '[::ffff:127.0.0.1]',
      'intranet.example',
      'link.example',
      HOSTS['intranet.example'],
      HOSTS['link.example'],
    );
    const direct = hosts.map((host) => `http://${host}:${site.port}/`);
    const urls = [...direct, `https://intranet.example:${site.port}/`];
    const moved = urls.map((to) => `http://public.example:${site.port}/moved?${new URLSearchParams({ to })}`);
    for (const result of await extract(site, [...urls, ...moved]))
      expect(result).toMatch(/Refused: .* is not a public address/);
    expect(site.asked).toEqual(moved.map(() => 'public.example/moved'));
  });

  test('reaches what the user allows, and no more', async () => {
    const site = await startSite({ '/': 'Inside' });
    writeConfig(`web:\n  allow: [10.1.0.0/16, "LocalHost:${site.port}", "link.example:1"]\n`);
    const urls = ['intranet.example', 'localhost', 'link.example'].map((host) => `http://${host}:${site.port}/`);
    const results = await extract(site, urls);
    expect(results.map((result) => /Inside|Refused/.exec(result)?.[0])).toEqual(['Inside', 'Inside', 'Refused']);
  });

  test('takes no file, and carries no secret away', async () => {
    const [site, secret] = [await startSite({}), 'sk-dummy-0123456789abcdef'];
    const model = await useModel((_, n) => {
      const url = ['file:///etc/hosts', `http://public.example:${site.port}/?k=${secret}`][n];
      return url ? { tools: [{ name: 'web_extract', args: { url } }] } : { text: 'Done.' };
    });
    await hermesInOwnNetwork(
      write(scratch(), { '.env': `SHOP_KEY=${secret}` }),
      ['-t', 'web', '-z', 'Go'],
      [site.port],
    );
    expect(
      model.requests
        .at(-1)
        .messages.filter(({ role }) => role === 'tool')
        .map(({ content }) => content),
    ).toEqual(['Error: Give an http:// or https:// address.', 'Error: Refused: the address holds a secret.']);
    expect(site.asked).toEqual([]);
  });
});
