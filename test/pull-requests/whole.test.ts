import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { hermesJson, until } from '../fixtures/cli.ts';
import { onBothForges, useForgeModel } from '../fixtures/forges/both.ts';
import { crash, gate, startGateway } from '../fixtures/gateway.ts';
import { branches, git } from '../fixtures/repos/git.ts';
import { read, writeConfig } from '../fixtures/scratch.ts';

onBothForges((start) => {
  test('the gateway takes a labelled issue through CI, a review and a merge, though it is killed on the way', async () => {
    const forge = await start({ '.github/PULL_REQUEST_TEMPLATE.md': '\uFEFF## Checklist\r\n- [ ] Tests\r\n' });
    const [repo, wait] = [forge.clone(), gate()];
    const model = await useForgeModel((prompt) => (prompt.includes('[2]') ? '[1] Noted.\n[2] Renamed it.' : 'Done.'));
    writeConfig(JSON.stringify({ pull_requests: { follow: [repo], label: 'agent', interval: 1 } }));
    const lane = async () => (await hermesJson(repo, ['status'])).lanes[0];
    const headOtherThan = (before) =>
      until(async () => (await forge.pulls()).map(({ head }) => head.sha).find((one) => one !== before));
    const first = await startGateway();

    const issue = await forge.openIssue('Greet the user', 'RUN(echo helo >greeting; env >seen.db)');
    await forge.openIssue('Not labelled', 'RUN(touch other)');
    await forge.label(issue, 'agent');
    const opened = await headOtherThan();
    const [{ number, title, body }] = await forge.pulls();
    expect([title, body]).toEqual([
      'Greet the user',
      expect.stringMatching(/^Closes #1$[\s\S]*- greeting \(\+1 −0\)[\s\S]*\n## Checklist\n- \[ ] Tests$/m),
    ]);
    const tree = join(repo, '.worktrees/issue-1');
    expect(read(tree, 'seen.db')).not.toContain(forge.token);

    await forge.ci(opened, 'failure', 'RUN(echo hello >greeting)');
    const mended = await headOtherThan(opened);
    await forge.ci(mended, 'success');
    await until(async () => (await lane()).pull_request.ci === 'passed');

    await forge.comment(number, 'RUN(touch from-a-stranger)', 'stranger');
    const asked = `RUN(echo 'hello, you' >greeting; ${wait.command})`;
    await forge.review(number, { body: 'Nearly.', lines: [{ path: 'greeting', line: 1, body: asked }] });
    await wait.reached();
    expect((await lane()).pull_request).toMatchObject({ number, state: 'open', review: 'changes-requested' });
    await crash(first);
    await until(async () => (await lane()).state !== 'working');
    wait.open();
    await startGateway();
    const reviewed = await headOtherThan(mended);
    await until(async () => (await forge.said(number)).length === 4);
    await forge.review(number, { verdict: 'APPROVED', body: 'Thanks.' });
    await until(async () => (await lane()).pull_request.review === 'approved');

    await forge.merge(number);
    await until(() => !existsSync(tree) && branches(repo).length === 1);
    expect([git(repo, 'show', 'origin/main:greeting'), git(repo, 'ls-tree', '--name-only', 'origin/main')]).toEqual([
      'hello, you',
      '.github\n.gitignore\nREADME.md\ngreeting\nsrc',
    ]);
    expect(await forge.said(number)).toEqual([
      'RUN(touch from-a-stranger)',
      expect.stringMatching(`^Pushed ${reviewed}[^]*\nNoted.\n`),
      asked,
      expect.stringMatching(`^Pushed ${reviewed}[^]*\nRenamed it.\n`),
    ]);
    // Only the turn that was cut short is asked for twice.
    expect(model.prompts).toEqual([
      expect.stringContaining('Issue #1: Greet the user'),
      expect.stringMatching(/^Fix the failed CI/),
      expect.stringContaining('On greeting:1'),
      expect.stringContaining('was cut short'),
    ]);
    expect(await forge.pulls()).toHaveLength(1);
    const found = await execa('grep', ['-rlF', forge.token, process.env.HERMES_HOME, repo], { reject: false });
    expect([found.exitCode, found.stdout]).toEqual([1, '']);
  });
});
