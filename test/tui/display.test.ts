import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { useAudioService } from '../fixtures/audio.ts';
import { hermesJson, until } from '../fixtures/cli.ts';
import { FIXTURE_SERVER, pluginSchema, skillText } from '../fixtures/extensions.ts';
import { isTitleRequest, tidyGateway, useShellModel } from '../fixtures/gateway.ts';
import { imagesIn, png } from '../fixtures/images.ts';
import { installProgram } from '../fixtures/programs.ts';
import { makeRepo } from '../fixtures/repos/git.ts';
import { useModel } from '../fixtures/runs.ts';
import { read, scratch, write, writeConfig } from '../fixtures/scratch.ts';
import { hasTmux, openTmux } from '../fixtures/tmux.ts';

async function open(command = 'hermes', options = {}) {
  tidyGateway();
  return openTmux(makeRepo(), command, options);
}

describe.skipIf(!hasTmux)('the terminal', () => {
  test('has a classic layout, with panels and a status bar of chosen fields that fits the width', async () => {
    await useShellModel();
    writeConfig(
      'display: {cli_layout: classic, tool_preview_length: 8, status_bar: {fields: [model, total_tokens, title]}}',
    );
    const terminal = await open('hermes --compact --yolo');
    await terminal.enter('echo one two three', /┊ 💻 terminal echo on….*\n╭─ ☤ Hermes ─+╮\none two three\n.*\n╰─+╯/);
    await terminal.see(/☤ scripted │ \d+ tok │ Scripted title │ ⚠ YOLO\n─+\n❯/, terminal.screen);
    expect(terminal.all()).toMatch(/☤ Hermes scripted · .* · YOLO\n/);
    terminal.resize(26);
    await terminal.see(/^ ☤ scripted │ ⚠ YOLO$/m, terminal.screen);
  });

  test('changes its colours with /skin, and a setting through /settings', async () => {
    await useShellModel();
    const terminal = await open();
    const heading = async (word) => {
      await terminal.enter(`echo ${word}`, new RegExp(`\\n${word}\\n.*\\n─ `));
      await terminal.idle();
      return terminal
        .screen('-e', '-S', '-')
        .match(/^.*☤ Hermes/gm)
        .at(-1);
    };
    const before = await heading('one');
    await terminal.enter('/skin gold', 'The skin is now gold');
    expect(await heading('two')).not.toBe(before);
    await terminal.enter('/settings', 'type to filter');
    await terminal.enter('busy', /interrupt[\s\S]*queue[\s\S]*steer/);
    await terminal.enter('steer', 'Enter will steer');
    await terminal.enter('/context all', /toolset terminal +~\d+/);
  });

  test("sends a file's image and the clipboard's with the next message, and then no more", async () => {
    const model = await useModel(() => ({ text: 'Seen.' }));
    const dir = write(scratch(), { 'my shot.png': png(3), copied: png(4) });
    installProgram('xclip', `cat ${dir}/copied`);
    const terminal = await open('hermes', { env: { DISPLAY: ':99' } });
    await terminal.enter(`/img ${dir}/my\\ shot.png`, '1 image goes');
    terminal.keys('M-v');
    await terminal.see('📎 2 images');
    await terminal.enter('Look', 'Seen.');
    await terminal.idle();
    await terminal.enter('More', /More[\s\S]*Seen\./);
    expect(model.requests.filter((one) => !isTitleRequest(one)).map((one) => imagesIn(one))).toEqual([
      [png(3), png(4)],
      [png(3), png(4)],
    ]);
  });

  test('takes dictation into the draft, and speaks an answer without its code', async () => {
    await useModel(() => ({ text: 'Run **this**:\n```\nmake\n```' }));
    const [dir, audio] = [scratch(), await useAudioService('spoken words')];
    const lastArgument = 'for file; do :; done';
    installProgram('pw-record', `${lastArgument}; printf %50s sound >"$file"; touch ${dir}/on; exec sleep 600`);
    installProgram('afplay', `${lastArgument}; cp "$file" ${dir}/copy; mv ${dir}/copy ${dir}/played`);
    const terminal = await open();
    await terminal.enter('/voice on\r/voice tts', 'Answers are spoken');
    terminal.keys('C-b');
    await until(() => existsSync(join(dir, 'on')));
    terminal.keys('C-b');
    await terminal.see('❯ spoken words');
    terminal.keys('Enter');
    await until(() => existsSync(join(dir, 'played')));
    expect([audio.heard[0].trim(), read(dir, 'played').trim()]).toEqual(['sound', 'Run this:\n(code)']);
  });

  test('stages a plugin, which runs nothing until it is confirmed in full', async () => {
    await useShellModel();
    const server = { type: 'stdio', command: 'node', args: [FIXTURE_SERVER] };
    const source = write(scratch(), {
      'plugin.json': JSON.stringify({ $schema: pluginSchema('plugin'), name: 'kit' }),
      'mcp.json': JSON.stringify({ $schema: pluginSchema('mcp'), mcpServers: { fixture: server } }),
      'skills/a/SKILL.md': skillText('a'),
    });
    const state = async () =>
      (await hermesJson(source, ['plugins', 'list'])).plugins.map(({ enabled, skills_only }) => ({
        enabled,
        skills_only,
      }));
    const terminal = await open();
    await terminal.enter(`/plugins install ${source}`, /it would run[\s\S]*mcp-server\.mjs[\s\S]*\/plugins\scancel/);
    expect(await state()).toEqual([{ enabled: false, skills_only: false }]);
    await terminal.enter('/plugins cancel', 'Removed kit');
    expect(await state()).toEqual([]);
    await terminal.enter(`/plugins install ${source}\r/plugins confirm safe`, 'The skills of kit are on');
    expect(await state()).toEqual([{ enabled: false, skills_only: true }]);
    expect((await hermesJson(scratch(), ['skills', 'list'])).skills).toMatchObject([{ name: 'a', source: 'plugin' }]);
    expect((await hermesJson(scratch(), ['mcp', 'list'])).servers).toEqual([]);
  });

  test('/compress previews, keeps the last exchanges, and passes a focus on', async () => {
    const model = await useModel((request) => ({ text: isTitleRequest(request) ? 'Short' : 'Long. '.repeat(200) }));
    writeConfig('auxiliary: {compression: {model: cheap}}');
    const terminal = await open();
    await terminal.enter('/goal --turns 20 win', 'it has had all its turns');
    await terminal.idle();
    const asked = model.requests.length;
    await terminal.enter('/compress here 1 --preview', /It would summarise \d+ messages.*Nothing was\schanged/s);
    expect(model.requests).toHaveLength(asked);
    await terminal.enter('/compress the database', 'Summarised, from');
    expect(model.requests.at(-1).model).toBe('cheap');
    expect(JSON.stringify(model.requests.at(-1).messages)).toContain('the database');
  });
});
