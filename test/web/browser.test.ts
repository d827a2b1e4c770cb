import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { lacksChromium } from '../fixtures/dashboard.ts';
import { calls, useCallingModel } from '../fixtures/extensions.ts';
import { imagesIn } from '../fixtures/images.ts';
import { hermesInOwnNetwork, lacksOwnNetwork, startSite } from '../fixtures/own-network.ts';
import { git, makeRepo } from '../fixtures/repos/git.ts';
import { useModel } from '../fixtures/runs.ts';
import { scratch } from '../fixtures/scratch.ts';

const SHOP = {
  'serve.cjs': `require('http').createServer((_, out) => out.writeHead(200, { 'content-type': 'text/html' })
    .end(require('fs').readFileSync('index.html'))).listen(process.env.HERMES_PORT, () => require('fs').writeFileSync('.up', ''));\n`,
  '.gitignore': '.up\n',
  'index.html': `<title>Shop</title><input aria-label="Amount"><button>Total</button><output></output><script>
    const price = 7;
    document.querySelector('button').onclick = () =>
      (document.querySelector('output').textContent = 'Total: ' + prcie * document.querySelector('input').value);
  </script>\n`,
};

/** It knows nothing of the page but what the browser shows. */
function* mendShop() {
  const browser = (action, target, text) => ['browser', { action, target, text }];
  const command = 'node serve.cjs >/dev/null 2>&1 & until [ -e .up ]; do sleep 0.1; done; echo "port $HERMES_PORT"';
  const [, port] = /port (\d+)/.exec(yield ['terminal', { command }]);
  function* tryIt() {
    const outline = yield browser('open', `localhost:${port}`);
    const ref = (role) => new RegExp(`${role} .*ref=(\\w+)`).exec(outline)[1];
    yield browser('type', ref('textbox'), '6');
    return yield browser('click', ref('button'));
  }
  const before = yield* tryIt();
  const [, wrong] = /ReferenceError: (\w+) is not defined/.exec(yield browser('console'));
  yield ['patch', { path: 'index.html', old_string: wrong, new_string: 'price' }];
  const after = yield* tryIt();
  yield browser('screenshot');
  yield ['terminal', { command: 'git commit -qam "Mend the total"' }];
  return JSON.stringify({ before, after });
}

describe.skipIf(lacksOwnNetwork || lacksChromium)('the browser', () => {
  test("lets an agent find and mend a bug on its tree's dev server, and ends with the lane", async () => {
    const [repo, steps, TMPDIR] = [makeRepo({ files: SHOP }), mendShop(), scratch()];
    const model = await useModel(({ messages }) => {
      const { done, value } = steps.next(messages.findLast(({ role }) => role === 'tool')?.content);
      return done ? { text: value } : { tools: [{ name: value[0], args: value[1] }] };
    });
    const args = ['-w', '--name', 'shop', '-t', 'terminal,file,browser', '-z', 'The total never shows.'];
    const { stdout, stderr, exitCode } = await hermesInOwnNetwork(repo, args, [], { TMPDIR });
    expect(exitCode, stderr).toBe(0);
    const { before, after } = JSON.parse(stdout);
    expect(before).toContain('Errors in the console: 1.');
    expect(before).not.toContain('Total: ');
    expect(after).toContain('Total: 42');
    expect(after).not.toMatch(/Errors in|not found|Refused/);
    expect(git(repo, 'show', 'hermes/shop:index.html')).toContain('+ price *');
    const [shot] = imagesIn(model.requests.at(-1));
    expect([shot.readUInt32BE(16), shot.readUInt32BE(20)]).toEqual([1280, 800]);
    expect(spawnSync('pgrep', ['-f', TMPDIR]).stdout.length).toBe(0);
    expect(readdirSync(TMPDIR).filter((name) => name.includes('playwright'))).toEqual([]);
  });

  test('keeps a public page from private addresses, and each agent from the cookies of another', async () => {
    const site = await startSite({
      '/': (response, { port }) =>
        response.writeHead(200, { 'content-type': 'text/html' }).end(`<title>Public</title>
          <img src="http://intranet.example:${port}/image"><iframe src="http://localhost:${port}/frame"></iframe>
          <script>fetch('http://127.0.0.1:${port}/fetch'); new WebSocket('ws://link.example:${port}/socket')</script>`),
      '/moved': (response, { port }) => response.writeHead(302, { location: `http://localhost:${port}/inside` }).end(),
    });
    await useCallingModel();
    const open = (target) => ['browser', { action: 'open', target }];
    const evaluate = (text) => ['browser', { action: 'evaluate', text }];
    const run = async (...list) =>
      JSON.parse((await hermesInOwnNetwork(scratch(), ['-t', 'browser', '-z', calls(...list)], [site.port])).stdout);
    const home = `http://public.example:${site.port}/`;
    const [page, cookie, moved, file, down] = await run(
      ...[open(home), evaluate('document.cookie = "a=1; max-age=999", document.cookie')],
      ...[open(`${home}moved`), open('file:///etc/hosts'), open('http://public.example:81/')],
    );
    expect(page).toMatch(/Refused: intranet.example:\d+ is not a public address \(it is 10.1.2.3\)/);
    expect(cookie).toContain('"a=1"');
    expect(down).toMatch(/^Error: .*Cannot reach public.example:81/s);
    expect(moved).toMatch(/^Error: Refused: localhost:\d+/);
    expect(file).toContain('Give an http:// or https:// address.');
    expect((await run(open(home), evaluate('() => document.cookie')))[1]).toContain('\n""\n');
    expect(site.asked.filter((one) => !one.startsWith('public.example/'))).toEqual([]);
  });
});
