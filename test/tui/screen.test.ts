import { execFileSync } from 'node:child_process';
import stringWidth from 'string-width';
import { describe, expect, test } from 'vitest';
import { until } from '../fixtures/cli.ts';
import { gate, isTitleRequest, tidyGateway, useShellModel } from '../fixtures/gateway.ts';
import { chunk } from '../fixtures/model.ts';
import { makeRepo } from '../fixtures/repos/git.ts';
import { shellCall, useModel } from '../fixtures/runs.ts';
import { writeConfig } from '../fixtures/scratch.ts';
import { hasTmux, openTmux } from '../fixtures/tmux.ts';

const LONG = `A long paragraph, ${'with 日本語 and words, '.repeat(12)}which ends here.`;

function useWorkingModel() {
  tidyGateway();
  const replies = [
    {
      chunks: [
        chunk({ reasoning_content: 'I should look first.' }),
        chunk(
          { tool_calls: [{ index: 0, id: 'a', function: { name: 'read_file', arguments: '{"path":"README.md"}' } }] },
          'tool_calls',
        ),
      ],
    },
    { tools: [{ name: 'patch', args: { path: 'README.md', old_string: 'readme', new_string: 'better\nreadme 2' } }] },
    shellCall('exit 3'),
    { text: `It is **done**.\n${LONG}` },
  ];
  return useModel((request, n) => (isTitleRequest(request) ? { text: 'A title' } : replies[n]));
}

describe.skipIf(!hasTmux)('the screen', () => {
  test('shows a turn as rows, and all of them once after any resize', async () => {
    await useWorkingModel();
    writeConfig(
      'model: {default: scripted, input_price: 1000, output_price: 2000, context_length: 25}\ncompression: {enabled: false}',
    );
    const terminal = await openTmux(makeRepo(), 'hermes --tui -w --name one --yolo', { columns: 160 });
    await terminal.enter('improve it', 'A title ─');
    const rowsOf = (text) =>
      text.slice(text.indexOf('☤'), text.indexOf('\n──')).replace(/\d+(\.\d)?s\b|\d\d:\d\d/g, 'T');
    const rows = rowsOf(terminal.all());
    expect(rows).toMatch(/model +scripted \(custom\)\n +tree +.*one\n +branch +hermes\/one\n +tools +terminal, file/);
    expect(rows.slice(rows.indexOf('❯')).split('\n')).toEqual([
      '❯ improve it',
      '┊ I should look first.',
      '∴ Thought for T',
      '📖 Read README.md  T',
      '🔧 Patched README.md  T',
      ...['│ @@ -1,1 +1,2 @@', '│ -readme', '│ +better', '│ +readme 2'],
      '✗ $ exit 3  T [exit 3]',
      ...['☤ Hermes', 'It is done.', LONG],
      '─ T · edited 1 file +2 -1 · read 1 file · ran 1 command · $0.06 · T',
    ]);
    expect(terminal.screen('-e')).toMatch(/\[31m-readme[\s\S]*\[32m\+better[\s\S]*\[33m\[█████░░░\]/);
    expect(terminal.screen()).toContain(
      'scripted · ctx [█████░░░] 60% of 25 · 45 tok · $0.08 · one (hermes/one) · YOLO',
    );

    for (const columns of [80, 40, 160]) {
      terminal.resize(columns);
      const screen = await terminal.see(
        new RegExp(`\\n❯ *\\n─{${columns}}\\n scripted.* 60%.*one.* YOLO.*$`),
        terminal.screen,
      );
      expect(screen.split('\n').slice(-4, -1).map(stringWidth)).toEqual([columns, 1, columns]);
      expect(rowsOf(terminal.all()).replace(/\s/g, '')).toBe(rows.replace(/\s/g, ''));
      expect(terminal.screen('-S', '-').match(/\n\n/g)).toHaveLength(1);
      expect(terminal.all().match(/A title|YOLO/g)).toHaveLength(3);
    }
  });

  test('shows a line while it is being written, and lets no control sequence through', async () => {
    const attack = '\x1b]0;owned\x07\x1b[2J\x1b[31m\x9b2J';
    const replies = [
      shellCall(`printf '${attack}'; : '${attack}'`),
      {
        chunks: [chunk({ reasoning_content: attack }), chunk({ content: `one ${attack}\nhalf a li ${attack}` })],
        end: 'hang',
      },
    ];
    await useModel((_, n) => replies[n]);
    tidyGateway();
    const terminal = await openTmux(makeRepo(), 'hermes -v', { env: { NO_COLOR: '1' } });
    await terminal.enter(String.raw`!printf '\033]0;owned\007\033[2Jmine\n'`, /\nmine\n/);
    await terminal.enter('go', /half a li \\x1b\]0;owned.*\n── . Answering/);
    expect(terminal.ask('#{pane_title}')).not.toContain('owned');
    expect(terminal.screen()).toContain('☤ Hermes 0.');
    expect(terminal.screen('-e')).not.toMatch(/(?<!\\x1b)\[3[1-8]/);
    terminal.keys('C-c');
    await terminal.see(/half a li .*\n─ Interrupted/);
  });

  test('the terminal is as it was after Ctrl+Z, an exit and a SIGKILL', async () => {
    await useShellModel();
    tidyGateway();
    const [wait, terminal] = [gate(), await openTmux(makeRepo(), 'hermes --yolo')];
    const isRestored = () =>
      terminal.ask('#{cursor_flag}#{alternate_on}#{wrap_flag}') === '101' && !terminal.screen().includes('────');
    await terminal.enter(`${wait.command}; echo la$((1+1))te`);
    await wait.reached();
    terminal.type('a draft');
    terminal.keys('C-z');
    await terminal.see(/Stopped +hermes.*\nshell\$$/);
    expect(isRestored()).toBe(true);
    wait.open();
    await terminal.enter('fg', /la2te[\s\S]*❯ a draft/);

    terminal.keys('C-t');
    await terminal.see('Lanes and background work');
    expect(isRestored()).toBe(false);
    process.kill(terminal.pid(), 'SIGKILL');
    await until(isRestored);

    await terminal.enter('clear; hermes -c; sleep 60', 'Resuming');
    terminal.keys('C-d');
    await terminal.see('Resume with: hermes --resume');
    expect(isRestored()).toBe(true);
    expect(execFileSync('stty', ['-a', '-F', terminal.ask('#{pane_tty}')], { encoding: 'utf8' })).toMatch(
      / icanon .* echo /s,
    );
  });
});
