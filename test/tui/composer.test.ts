import { describe, expect, test } from 'vitest';
import { until } from '../fixtures/cli.ts';
import { isTitleRequest, tidyGateway } from '../fixtures/gateway.ts';
import { git, makeRepo } from '../fixtures/repos/git.ts';
import { storedRows, useModel } from '../fixtures/runs.ts';
import { read } from '../fixtures/scratch.ts';
import { hasTmux, openTmux } from '../fixtures/tmux.ts';

async function open(command = 'hermes', options = {}) {
  const repo = makeRepo({ files: { 'docs/a b.md': '', 'docs/about.md': '' } });
  const model = await useModel(() => ({ text: 'Heard.' }));
  tidyGateway();
  const terminal = await openTmux(repo, command, options);
  let seen = 0;
  /** The next prompt to reach the model. */
  const heard = async () => {
    const request = await until(() => model.requests.filter((one) => !isTitleRequest(one))[seen]);
    seen += 1;
    await until(() => storedRows("SELECT 1 FROM turns WHERE status = 'ended'").length === seen);
    return request.messages.at(-1).content;
  };
  return { repo, terminal, heard, model };
}

describe.skipIf(!hasTmux)('the composer', () => {
  test('takes new lines in four ways, wide characters, and its history', async () => {
    const { terminal, heard } = await open('hermes', { columns: 40 });
    terminal.type('a\x1b\rb\nc\x1b[13;2ud\x1b[27;2;13~e\x1b[27;5;106~f\\\rg\r');
    expect(await heard()).toBe('a\nb\nc\nd\ne\nf\ng');
    terminal.type(`${'語'.repeat(20)}👍🎉`);
    terminal.keys('BSpace');
    await terminal.see(`❯ ${'語'.repeat(18)}\n  語語👍\n─`, terminal.screen);
    terminal.keys('C-c', 'Up', 'Up', 'Up', 'Enter');
    expect(await heard()).toBe('a\nb\nc\nd\ne\nf\ng');
    terminal.keys('C-d');
    await terminal.atShell();
    await terminal.enter('hermes', /Resume with[\s\S]*\n❯/);
    terminal.keys('Up');
    await terminal.see(/❯ a\n( {2}[b-g]\n){6}─+\n.*$/, terminal.screen);
  });

  test('a paste is one marker, reaches the model exactly, and is never a command', async () => {
    const { terminal, heard } = await open();
    const text = `!touch x\n\tindented $& \x1b[31m\n${'x'.repeat(1_000_000)}\nend`;
    terminal.paste('gone\nagain');
    await terminal.see('❯ [pasted #1: 2 lines, 10 chars]');
    terminal.keys('BSpace');
    terminal.paste(text);
    await terminal.see('❯ [pasted #2: 4 lines, 1,000,032 chars]');
    await terminal.enter(' please', 'more characters');
    expect((await heard()) === `${text} please`).toBe(true);
    expect(terminal.all().length).toBeLessThan(5000);
  });

  test('a paste stays a prompt in the history and the editor, and its marker cannot be broken', async () => {
    const { repo, terminal, heard } = await open('hermes', { env: { VISUAL: "sed -i -e '$a more'" } });
    terminal.paste('!touch ran\nend');
    await terminal.see('❯ [pasted #1');
    terminal.keys('Left', 'Left', 'Left', 'x', 'Left', 'Left');
    terminal.paste('zz');
    await terminal.see('chars]zz');
    terminal.keys('C-g');
    expect(await heard()).toBe('!touch ran\nendzz\nmore');
    terminal.keys('C-d');
    await terminal.atShell();
    await terminal.enter('hermes', /Resume with[\s\S]*\n❯/);
    terminal.keys('Up', 'Enter');
    expect(await heard()).toBe('!touch ran\nendzz\nmore');
    expect(git(repo, 'status', '-s')).toBe('');
    terminal.paste('un\nsent');
    await terminal.see('2 lines, 7 chars');
    process.kill(terminal.pid(), 'SIGTERM');
    await terminal.see('Not sent: un\nsent');
  });

  test('completes commands and paths', async () => {
    const { terminal } = await open();
    terminal.type('/WORKTREE p');
    await terminal.see('› /worktree prune [--dry-run]');
    terminal.keys('Tab', 'Tab', 'Enter');
    await terminal.see(/prune --dry-run\n[\s\S]*Nothing was pruned/);
    terminal.type('!ls do\ta\t');
    await terminal.see(/❯ !ls docs\/a\n─+\n› a b.md\n {2}about.md/);
    terminal.keys('Tab', 'Enter');
    await terminal.see('!ls docs/a\\ b.md\ndocs/a b.md\n');
  });

  test('Ctrl+S parks drafts and Ctrl+G edits one; what is unsent at the end is shown', async () => {
    const { terminal, heard } = await open('hermes', { env: { VISUAL: "sed -i -e 's/first/edited/'" } });
    terminal.type('first\n\nline\x13second\x13third\x13');
    await terminal.see('📌 3');
    terminal.type('\x13d');
    await terminal.see(/Drafts.*\n› second\n {2}first/);
    terminal.keys('Down', 'Enter', 'C-g');
    expect(await heard()).toBe('edited\n\nline');
    await terminal.see('📌 1');
    terminal.keys('C-d');
    await terminal.see('Not sent: second');
  });

  test('a ! command runs in the tree, under the approvals, and stays out of the conversation', async () => {
    const { repo, terminal, model } = await open('hermes -w --name one');
    await terminal.enter('!echo $HERMES_TREE >README.md; exit 4', '! exited 4');
    expect(read(repo, '.worktrees/one/README.md')).toBe('one\n');
    await terminal.enter('!git stash', 'Run it? [y/n]');
    await terminal.enter('n', 'It was not run.');
    expect(git(repo, 'stash', 'list')).toBe('');
    await terminal.enter('!git stash; echo sle$((1+1))p; sleep 600', /not run[\s\S]*Run it\?/);
    await terminal.enter('/approve', 'sle2p');
    expect(git(repo, 'stash', 'list')).not.toBe('');
    terminal.keys('C-c');
    await terminal.see('! was interrupted');
    expect([model.requests, storedRows('SELECT * FROM messages')]).toEqual([[], []]);
  });
});
