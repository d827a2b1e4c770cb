// What holds on every platform: a real gateway, through the platform's real client library, against a local server.
import { describe, expect, test } from 'vitest';
import { useAudioService } from '../fixtures/audio.ts';
import { hermes, hermesJson, until } from '../fixtures/cli.ts';
import { crash, gate, isTitleRequest, startGateway, useShellModel } from '../fixtures/gateway.ts';
import { imagesIn, png } from '../fixtures/images.ts';
import { allConnected, connect, openService, SERVICES, statuses, writeEnv } from '../fixtures/platforms/index.ts';
import { makeRepo } from '../fixtures/repos/git.ts';
import { obeying, shellCall, storedRows, useModel } from '../fixtures/runs.ts';
import { read, scratch } from '../fixtures/scratch.ts';

const promptsOf = (model) =>
  model.requests.flatMap((request) =>
    !isTitleRequest(request) && request.messages.at(-1).role === 'user' ? request.messages.at(-1).content : [],
  );

const answering = (answer) =>
  useModel((request) => ({ text: isTitleRequest(request) ? 'Title' : answer(request.messages.at(-1).content) }));

describe.each(Object.keys(SERVICES))('%s', (name) => {
  test('each direct chat, group and thread is a session, and a group must address the bot', async () => {
    const model = await answering((prompt) => `You said: ${prompt}`);
    const service = await connect(name);
    const { owner, stranger, chat, group, thread } = service;

    await service.ask('a < b && c', 'You said: a < b && c');
    await service.ask('again', 'You said: again');
    service.write(owner, group, 'talk among people');
    service.write(stranger, group, 'a stranger in the group', { mention: true });
    service.write(owner, group, 'in the group', { mention: true });
    await service.hear('You said: in the group', group);
    service.write(owner, thread, 'in the thread', { mention: true });
    await service.hear('You said: in the thread', thread);
    service.write(owner, group, '/busy', { mention: true });
    await service.hear('During a turn', group);

    expect(promptsOf(model)).toEqual(['a < b && c', 'again', 'in the group', 'in the thread']);
    const { sessions } = await hermesJson(scratch(), ['sessions', 'list', '--source', name]);
    expect(sessions.map(({ session_key, message_count }) => [session_key, message_count]).sort()).toEqual([
      [`agent:main:${name}:group:${group}`, 2],
      [`agent:main:${name}:private:${chat}`, 4],
      [`agent:main:${name}:thread:${thread}`, 2],
    ]);
    expect(service.messages.filter(({ text }) => text.includes('pairing'))).toEqual([]);
  });

  test('a button counts only when an allowed user presses it, and only once', async () => {
    await useShellModel();
    const service = await connect(name);
    const { owner, stranger, group } = service;
    service.write(owner, group, 'pkill -0 -x no-such-program; echo ran-$((6 * 7))', { mention: true });
    const question = await service.hear('needs approval', group);
    const [approve, deny] = question.buttons;
    expect([question.code, approve.label, deny.label]).toEqual([
      ['pkill -0 -x no-such-program; echo ran-$((6 * 7))'],
      'Approve',
      'Deny',
    ]);

    service.press(stranger, question, deny);
    service.press(owner, question, approve);
    await service.hear('ran-42', group);
    expect(question).toMatchObject({ buttons: [], text: expect.stringContaining('Approved by') });
    service.press(owner, question, deny);
    await service.hear('no longer open', group);
  });

  test('a long answer is split with its code whole, pings nobody, and holds no secret', async () => {
    const code = (lines, word) =>
      Array.from({ length: lines }, (_, at) => `${word}(${at}); // *not* <b>bold</b> \`\`\` @here`).join('\n');
    const prose = 'Hello @everyone, <!channel> and <@U111>: 2 * 3_x_ [a](b ||c|| `unclosed 😀. ';
    const [small, large] = [code(20, 'small'), code(name === 'webhook' ? 500 : 110, 'large')];
    await answering(
      () =>
        `${prose.replace('`', '').repeat(15)}\n\n~~~js\n${small}\n~~~\n\n~~~\n${large}\n~~~\n\n${prose}sk-very-Secret-1234 end`,
    );
    const service = await connect(name, () => ({ OTHER_API_KEY: 'sk-very-Secret-1234' }));
    await service.ask('go', `${prose}[REDACTED] end`);

    const parts = service.in(service.chat);
    const blocks = parts.flatMap((part) => part.code);
    expect(blocks.length).toBeGreaterThan(2);
    expect([blocks[0], blocks.slice(1).join('\n')]).toEqual([small, large]);
    expect(
      parts
        .map(({ text }) => text)
        .join('')
        .split('@everyone'),
    ).toHaveLength(17);
    expect(parts.filter(({ pings }) => pings)).toEqual([]);
  });

  test('progress is one message, /stop acts at once, and a diff comes as a file', async () => {
    await useShellModel();
    const repo = makeRepo();
    await hermesJson(repo, ['worktree', 'new', 'first']);
    const service = await connect(name);
    await service.ask(`/repo ${repo}`, 'now works on');
    const waiting = gate();
    await service.ask(`echo 'ünï & <co>' >new.txt; ${waiting.command}`, '⏳');
    await waiting.reached();
    await service.ask('/stop', 'Stopped.');
    const progress = service.in(service.chat).filter(({ text }) => /⏳|Ended early/.test(text));
    expect(progress).toMatchObject([
      { text: expect.stringContaining('Ended early'), edits: expect.toSatisfy((edits) => edits > 0) },
    ]);
    expect((await service.ask('/diff', /\.diff$/)).file.text).toContain('+ünï & <co>\n');
  });

  test('a file reaches the agent, unless it is over the limit', async () => {
    const model = await useModel((request) => {
      const file = /which is at (.*)]/.exec(request.messages.at(-1).content)?.[1];
      return isTitleRequest(request) ? { text: 'Title' } : file ? shellCall(`cat ${file}`) : obeying(request);
    });
    const service = await connect(name);
    service.say('read this', { file: { name: 'notes.txt', bytes: Buffer.from('what the file says'), size: 18 } });
    await service.hear('what the file says');
    if (name === 'webhook') return;
    // The first says that it is too large, and the second turns out to be.
    for (const [size, bytes] of [
      [21 << 20, Buffer.alloc(1)],
      [1, Buffer.alloc(21 << 20)],
    ]) {
      service.say('and this', { file: { name: 'large.bin', bytes, size } });
      await service.hear('large.bin was not taken: it is over the limit of 20 MB');
    }
    expect(promptsOf(model)).toHaveLength(1);
  });

  test('an image reaches the model as one, and a voice note as its words', async () => {
    const model = await useModel(() => ({ text: 'Understood.' }));
    const audio = await useAudioService('what was spoken');
    const service = await connect(name);
    service.say('look', { file: { name: 'photo.png', bytes: png(), size: png().length } });
    await service.hear('Understood.');
    expect(imagesIn(model.requests.find((one) => !isTitleRequest(one)))).toEqual([png()]);
    service.say('and', { file: { name: 'voice-message.ogg', bytes: Buffer.from('OggS'), size: 4 } });
    await service.hear('🎤 what was spoken');
    await until(() => promptsOf(model).includes('and\nwhat was spoken'));
    expect(audio.heard).toEqual(['OggS']);
  });

  test('a message runs once, though it is delivered again or comes while the gateway is down', async () => {
    const model = await answering((prompt) => `Did ${prompt}`);
    const service = await connect(name);
    const first = service.say('one');
    await service.hear('Did one');
    first.again();
    await service.ask('two', 'Did two');
    await crash(service.pid);
    first.again();
    service.say('three');
    await startGateway();
    await service.hear('Did three');
    expect(promptsOf(model)).toEqual(['one', 'two', 'three']);
    expect(storedRows("SELECT text FROM inbox WHERE text != '' AND status = 'done'")).toEqual([]);
  });

  test('replies wait in order through an outage, a restart and a rate limit, and a chat that is gone holds up no other', async () => {
    await answering((prompt) => `Did ${prompt}`);
    const service = await connect(name);
    await service.ask('/busy queue', 'will queue');
    service.fault = () => 'down';
    service.say('one');
    service.say('two');
    await until(() => storedRows("SELECT 1 FROM outbox WHERE body LIKE '%Did two%'").length > 0);
    await crash(service.pid);

    const times = [];
    service.fault = (chat) => (chat === service.group ? 'gone' : times.push(Date.now()) === 1 ? 'limited' : undefined);
    await startGateway();
    await allConnected();
    service.write(service.owner, service.group, '/busy', { mention: true });
    await service.hear('Did two');
    expect(service.messages.map(({ text }) => text).filter((text) => text.startsWith('Did'))).toEqual([
      'Did one',
      'Did two',
    ]);
    expect(times[1] - times[0]).toBeGreaterThanOrEqual(1000);
    await until(async () => (await statuses())[0].outbox.failed === 1);
    expect((await hermes(scratch(), ['gateway', 'status'])).stdout).toMatch(/connected as .*1 refused/);
  });

  test('a wrong credential is named by status and doctor, and never shown', async () => {
    await useShellModel();
    const service = await openService(name);
    const variable = name === 'webhook' ? 'WEBHOOK_SECRET' : `${name.toUpperCase()}_BOT_TOKEN`;
    writeEnv({ ...service.variables, [variable]: '1:Wrong-value' });
    await startGateway();
    await until(async () => (await statuses())[0].state === 'failed');
    const [status, doctor] = [
      await hermes(scratch(), ['gateway', 'status']),
      await hermes(scratch(), ['doctor', '--json']),
    ];
    expect(status.stdout).toContain(variable);
    expect(JSON.parse(doctor.stdout).checks).toContainEqual({
      name,
      status: 'failed',
      detail: expect.stringContaining(variable),
    });
    expect(status.stdout + doctor.stdout + read(process.env.HERMES_HOME, 'logs/worktrees-gateway.log')).not.toContain(
      'Wrong-value',
    );
  });
});
