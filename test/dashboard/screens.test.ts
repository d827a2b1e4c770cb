import { existsSync, rmSync } from 'node:fs';
import http from 'node:http';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { runLanes, runTask } from '../../src/index.ts';
import { hermes, hermesJson, until } from '../fixtures/cli.ts';
import {
  confirm,
  expectAccessible,
  follow,
  lacksChromium,
  openPage,
  press,
  region,
  see,
  startUi,
} from '../fixtures/dashboard.ts';
import { withGitHub } from '../fixtures/forges/github.ts';
import { imagesIn, png } from '../fixtures/images.ts';
import { editLine, runShellLanes } from '../fixtures/lanes.ts';
import { chunk } from '../fixtures/model.ts';
import { addTree, age, commit, git, makeRepo } from '../fixtures/repos/git.ts';
import { obeying, shellCall, useModel } from '../fixtures/runs.ts';
import { read, scratch, write } from '../fixtures/scratch.ts';

const MARKUP = '<img src=x onerror=alert(1)>';
const titleOf = (page, title) => expect.poll(() => page.title(), { timeout: 45_000 }).toBe(title);
const lastTold = ({ messages }) => messages.findLast(({ role }) => role === 'user').content;

/** Runs the shell command that `commandFor` gives for a prompt, and then answers. */
const useAgent = (commandFor, answer = 'Done.') =>
  useModel((request) =>
    request.tools && request.messages.at(-1).role === 'user'
      ? shellCall(commandFor(lastTold(request)))
      : { text: answer },
  );

describe.skipIf(lacksChromium)('in a browser', () => {
  const start = withGitHub();

  test('an image goes with a new task', async () => {
    const model = await useModel(() => ({ text: 'Seen.' }));
    const page = await openPage(await startUi(makeRepo()));
    await page.getByRole('button', { name: 'New task' }).first().click();
    await page.getByLabel('Task', { exact: true }).fill('Match this');
    await page.locator('input[type=file]').setInputFiles({ name: 'a.png', mimeType: 'image/png', buffer: png() });
    await see(page, 'Drop 1 image');
    await expectAccessible(page);
    await press(page, 'Start');
    await until(() => model.requests.length > 0);
    expect(imagesIn(model.requests[0])).toEqual([png()]);
    await see(page, 'Match this');
    expect(await page.locator('main').innerText()).not.toContain('[Image: ');
  });

  test('Lanes: tasks are started, asked about, grouped and found, across repositories', async () => {
    const [repo, other] = [makeRepo(), makeRepo()];
    const calls = {
      Publish: shellCall('touch pushed; git push --force nowhere'),
      Choose: { tools: [{ name: 'clarify', args: { question: `Which ${MARKUP}?`, choices: ['Red', 'Blue'] } }] },
    };
    const model = await useModel((request) =>
      request.messages.at(-1).role === 'user' ? calls[lastTold(request)] : { text: 'Done.' },
    );
    const page = await openPage(await startUi(repo));
    await see(page, 'No lanes yet');
    expect(page.url()).not.toContain('token');
    await expectAccessible(page);

    await page.keyboard.press('n');
    await page.keyboard.type('Publish\n\nChoose');
    await page.getByLabel('Each line is a task').check();
    await page.getByLabel('Base').fill('no-such-branch');
    await press(page, 'Start 2 tasks');
    await see(page.getByRole('dialog').getByRole('alert'), 'no-such-branch');
    await expectAccessible(page);
    await page.getByLabel('Base').fill('main');
    await page.keyboard.press('Control+Enter');
    await titleOf(page, '(2) Lanes · Hermes');
    await runShellLanes(other, { elsewhere: 'echo x >x.txt' });
    await see(region(page, 'Ready to land'), 'elsewhere');
    await see(region(page, 'Needs you'), `Which ${MARKUP}?`);
    await expectAccessible(page);

    await press(page, 'Blue');
    await titleOf(page, '(1) Lanes · Hermes');
    await press(page, 'Allow');
    await see(region(page, 'Ready to land'), 'Publish');
    await see(region(page, 'Done'), 'Choose');
    await titleOf(page, 'Lanes · Hermes');
    expect(model.requests.map(({ messages }) => messages.at(-1).content)).toContain('The user answered: Blue');

    const rows = () => expect.poll(() => page.locator('.lane-row a[data-stop]').allTextContents());
    await page.getByLabel('Repository').selectOption(repo);
    await rows().toEqual(['Publish', 'Choose']);
    await page.getByRole('button', { name: /^Done/ }).click();
    await rows().toEqual(['Choose']);
    await press(page, 'All');
    await page.keyboard.press('/');
    await page.keyboard.type('PUBL');
    await rows().toEqual(['Publish']);
    for (const key of ['Escape', 'j', 'Enter']) await page.keyboard.press(key);
    await see(region(page, 'Conversation'), 'Answer: yes');
  });

  test('a lane: its diff is reviewed, the comments survive a reload and go as one follow-up, and it lands', async () => {
    const repo = makeRepo({ files: { 'a.js': 'const one = 1;\nconst two = 3;\n' } });
    const commands = (text) =>
      text.includes('a.js:2')
        ? 'echo later >later.txt'
        : `sed -i s/3/2/ a.js; echo '${MARKUP}' >'${MARKUP}.html'; seq 20000 >z.txt`;
    const model = await useAgent(commands, `I wrote \`a.js\`. ${MARKUP} [here](javascript:alert(1))`);
    await runLanes({ repo, lanes: [{ name: 'a', prompt: `Mend ${MARKUP}`, check: 'echo all-is-well' }] });
    const page = await openPage(await startUi(repo));
    await follow(page, `Mend ${MARKUP}`);
    const [talk, file] = [region(page, 'Conversation'), page.getByRole('article', { name: 'a.js' })];
    await see(talk, `I wrote a.js. ${MARKUP} [here](javascript:alert(1))`);
    await see(page.getByRole('article', { name: `${MARKUP}.html` }).locator('code'), MARKUP);
    expect([
      await page.locator('main img, main a[href^=javascript]').count(),
      await talk.locator('pre').count(),
    ]).toEqual([0, 0]);
    await talk.getByText('terminal').click();
    await see(talk.locator('pre'), '$ sed -i');
    expect(await file.locator('.added .hljs-keyword').textContent()).toBe('const');

    await file.getByLabel('Comment on line 2').click();
    await page.keyboard.type('Name it better');
    await press(page, 'Add comment');
    await press(page, 'Split');
    await expect
      .poll(() => file.locator('.commented code').allTextContents())
      .toEqual(['const two = 3;', 'const two = 2;']);
    await page.getByLabel('Viewed').first().check();
    await file.getByLabel('Comment on deleted line 2').click();
    await page.keyboard.type('Half a thought');
    await page.reload();
    await see(file, 'Name it better');
    await see(page, '1 of 3 viewed');
    await expectAccessible(page);
    // Only what is near the screen is drawn.
    // The page grows as its files arrive.
    const showsEnd = async () => {
      await page.locator('.pane > .scroll.padded').evaluate((box) => box.scrollTo({ top: box.scrollHeight }));
      return page.getByLabel('Comment on line 20000').isVisible();
    };
    await expect.poll(showsEnd, { timeout: 45_000 }).toBe(true);
    expect(await page.locator('.line').count()).toBeLessThan(1000);

    await confirm(page, 'Send review…', 'Send 2 comments');
    await page.getByLabel('Which changes').selectOption('Turn 2');
    await expect
      .poll(() => page.locator('.file-head .name').allTextContents(), { timeout: 45_000 })
      .toEqual(['later.txt']);
    expect(lastTold(model.requests.at(-1))).toMatch(
      /a\.js:2\n> const two = 2;\nName it better\n\na\.js:2 \(a line that was deleted\)\n> const two = 3;\nHalf a thought$/,
    );
    expect(await page.getByText('not sent yet').count()).toBe(0);

    await confirm(page, 'Undo…', 'Undo');
    await see(page, 'Undid turn 2 of a');
    await page.getByRole('button', { name: 'Redo…' }).waitFor();
    commit(repo, { 'trunk.txt': 'new\n' });
    await press(page, 'Sync');
    await see(page, 'a: rebased');
    await press(page, 'Check');
    await follow(page, /^Check$/);
    await see(region(page, 'Its own check'), 'all-is-well');
    await expectAccessible(page);
    await confirm(page, 'Land…', 'Land');
    await see(page, '1 lane landed on main');
    expect([read(repo, 'a.js'), existsSync(join(repo, 'later.txt'))]).toEqual([
      'const one = 1;\nconst two = 2;\n',
      false,
    ]);
  });

  test('a lane at work: its reply streams, its server is linked and kept out, and it is stopped and put away', async () => {
    const repo = makeRepo();
    await useModel((_, n) =>
      n === 0 ? shellCall('echo $HERMES_PORT >port') : { chunks: [chunk({ content: 'Half a sentence' })], end: 'hang' },
    );
    const ui = await startUi(repo);
    const page = await openPage(ui);
    const run = hermes(repo, ['--name', 'a', '-z', 'Take your time']);
    await follow(region(page, 'Working'), 'Take your time');
    await see(region(page, 'Conversation'), 'Half a sentence');
    const port = Number(read(repo, '.worktrees/a/port'));
    const server = http.createServer((_, response) => response.end('A dev server')).listen(port + 1, '127.0.0.1');
    onTestFinished(() => void server.close().closeAllConnections());
    await page.getByRole('link', { name: `localhost:${port + 1}` }).waitFor();
    await expectAccessible(page);
    const foreign = await page.context().newPage();
    await foreign.goto(`http://127.0.0.1:${port + 1}/`);
    const connects = (address) =>
      new Promise((resolve) =>
        Object.assign(new WebSocket(address), { onopen: () => resolve(true), onerror: () => resolve(false) }),
      );
    expect(await foreign.evaluate(connects, `ws://${ui.url.host}/live${ui.url.search}`)).toBe(false);
    await foreign.close();

    await page.getByLabel('Send a follow-up').fill('And then this');
    await press(page, 'Send');
    await see(page.locator('.waiting'), 'And then this');
    await press(page, 'Stop');
    await run;
    await see(region(page, 'Notices'), 'It was not sent.');
    await see(region(page, 'Notices'), 'And then this');
    await titleOf(page, '(1) a · Hermes');
    await confirm(page, 'Put away…', 'Put away');
    await titleOf(page, 'a · Hermes');
    expect(git(repo, 'show', 'refs/hermes/archive/a:port')).toBe(String(port));
    await press(page, 'Restore');
    await see(page.getByRole('article'), 'port');
  });

  test('attempts stand side by side, and the one that is picked becomes the pull request', async () => {
    const forge = await start();
    const repo = forge.clone();
    await useAgent(() => 'echo "$HERMES_TREE" >who.txt');
    const page = await openPage(await startUi(repo));
    await press(page, 'Start a task');
    await page.getByLabel('Task', { exact: true }).fill('Sign');
    await page.getByLabel('Attempts').fill('2');
    await press(page, 'Start');
    await follow(region(page, 'Ready to land'), 'Sign');
    await follow(page, 'Attempts');
    const [first, second] = [page.locator('.attempt').first(), page.locator('.attempt').last()];
    await see(first, 'Picked');
    await see(second.locator('code'), /\.2$/);
    expect((await second.boundingBox()).y).toBe((await first.boundingBox()).y);
    await expectAccessible(page);
    await press(second, 'Pick this one');
    await see(second, 'Picked');
    await confirm(page, 'Pull request…', 'Push');
    await page.getByRole('link', { name: /^#1 / }).waitFor();
    const [{ head }] = await forge.pulls();
    expect(git(repo, 'show', `${head.sha}:who.txt`)).toMatch(/\.2$/);
  });

  test('Landing: clashes are drawn, the queue bisects, and a lane that is set aside is handed back', async () => {
    const [repo, dir] = [makeRepo(), scratch()];
    await useAgent((text) => (text === 'Add bad' ? 'touch bad kept' : 'rm bad'));
    const check = `until test -e ${dir}/go; do sleep 0.1; done; ! { test -e bad && test -e good && echo these-two-clash; }`;
    write(dir, { go: '' });
    const lanes = {
      good: 'touch good',
      bad: { prompt: 'Add bad' },
      left: editLine(1, 'left'),
      right: editLine(1, 'right'),
    };
    await runShellLanes(repo, lanes, { defaults: { check } });
    const page = await openPage(await startUi(repo));
    await follow(page, 'Landing');
    await see(region(page, 'Clashes'), 'Conflicts with right, in src/app.txt');
    expect(await region(page, 'Clashes').locator('path.conflicts').count()).toBe(1);
    await page.getByLabel('Land right').uncheck();
    rmSync(join(dir, 'go'));
    await confirm(page, 'Land 3 lanes…', 'Land');
    const queue = region(page, 'The queue');
    await see(queue.getByRole('listitem').filter({ hasText: 'Batch of 3' }), 'running');
    await expectAccessible(page);
    write(dir, { go: '' });
    await see(page, '2 lanes landed on main, 1 set aside');
    await see(queue, 'Bisect: first 1');
    const aside = region(page, 'Set aside').getByRole('listitem');
    await see(aside.filter({ hasText: 'right' }), 'it conflicts with main');
    await expectAccessible(page);
    await follow(aside, 'bad');
    await see(region(page, 'Together with trunk, the check'), /^these-two-clash|\nthese-two-clash/);
    await page.goBack();
    await confirm(page, 'Hand back…', 'Hand back');
    await see(queue, '1 of 1 lane landed');
    expect(['good', 'kept', 'bad'].map((file) => existsSync(join(repo, file)))).toEqual([true, true, false]);
  });

  test('Disk: a prune does only what its preview showed, and an archive is read and restored', async () => {
    const repo = makeRepo();
    const [old, young] = [write(addTree(repo, 'old'), { 'draft.txt': 'unsaved words\n' }), addTree(repo, 'young')];
    commit(young, { 'young.txt': 'x' });
    git(repo, 'merge', '--ff-only', 'hermes/young');
    write(young, { 'young.txt': 'y' });
    age(old, 200);
    const page = await openPage(await startUi(repo));
    await follow(page, 'Disk');
    await see(page.getByRole('row', { name: /^old \d+ KB/ }), 'archive, remove');
    await see(page.getByRole('row', { name: /^young/ }), /due in/);
    await press(page, 'Prune…');
    const dialog = page.getByRole('dialog');
    await see(dialog, 'Would archive and remove old');
    await expectAccessible(page);
    git(young, 'checkout', '.');
    age(young, 200);
    await press(dialog, 'Prune');
    await see(dialog, 'What is due has changed since the preview');
    await see(dialog, 'Would remove young');
    expect([old, young].map(existsSync)).toEqual([true, true]);
    await press(dialog, 'Prune');
    await see(region(page, 'Recently removed'), 'young');
    expect([old, young].map(existsSync)).toEqual([false, false]);
    await expectAccessible(page);

    await follow(region(page, 'Archives'), 'old');
    await see(page.getByRole('article', { name: 'draft.txt' }), 'unsaved words');
    await expectAccessible(page);
    await press(page, 'Restore old');
    await see(page, 'Restored old at');
    expect(read(old, 'draft.txt')).toBe('unsaved words\n');
  });

  test('Sessions: one from outside any tree is found, read and continued, with an approval', async () => {
    const dir = scratch();
    await useModel(obeying);
    await runTask({ dir, prompt: 'echo marmalade' });
    await runTask({ dir, prompt: 'echo toast' });
    const page = await openPage(await startUi(dir));
    await see(page, 'No repository yet');
    await page.keyboard.press('4');
    await see(page, 'echo toast');
    await page.getByLabel('Search sessions').fill('marmalade');
    await page.getByText('echo toast').waitFor({ state: 'detached' });
    await follow(page, 'marmalade');
    await page.getByLabel('Continue this session').fill('echo jam | tee jam; git push --force nowhere');
    await press(page, 'Send');
    await see(page.getByRole('group', { name: 'Approval' }), 'force-push');
    await expectAccessible(page);
    await press(page, 'Allow');
    await see(page.locator('.prose'), /^jam/);
    expect([read(dir, 'jam'), (await hermesJson(dir, ['sessions', 'list'])).sessions.length]).toEqual(['jam\n', 2]);
  });

  test('a lost connection is announced and caught up on, and a dialog does not act on what it has not shown', async () => {
    const repo = makeRepo();
    await runShellLanes(repo, { a: 'echo a >a.txt' });
    const ui = await startUi(repo);
    const page = await openPage(ui, {
      allowed: /WebSocket connection|ERR_(INTERNET_DISCONNECTED|CONNECTION_REFUSED)|401/,
    });
    await follow(page, 'echo a');
    await press(page, 'Land…');
    write(join(repo, '.worktrees/a'), { 'unseen.txt': 'x\n' });
    await press(page.getByRole('dialog'), 'Land');
    await see(page.getByRole('dialog'), 'a has changed since it was shown');
    await press(page, 'Cancel');
    await see(page.getByRole('article'), 'unseen.txt');

    await page.getByLabel('Send a follow-up').fill('A draft');
    await page.context().setOffline(true);
    await see(page.getByRole('alert'), 'The connection is lost');
    await press(page, 'Send');
    await see(page, 'nothing was sent');
    await hermesJson(repo, ['check', 'a', '--check', 'echo meanwhile']);
    await page.context().setOffline(false);
    await see(region(page, 'Conversation'), 'echo meanwhile');
    expect([await page.locator('.banner').count(), await page.getByText('Started from').count()]).toEqual([0, 1]);

    await ui.stop();
    const again = await startUi(repo, ['--no-open', '--port', ui.url.port]);
    await see(page, 'The dashboard has been restarted');
    await (await page.context().newPage()).goto(again.url.href);
    await page.locator('.banner').waitFor({ state: 'detached' });
    expect(await page.getByLabel('Send a follow-up').inputValue()).toBe('A draft');
  });
});
