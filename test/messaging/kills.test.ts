import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { hermesJson, until } from '../fixtures/cli.ts';
import { crash, isTitleRequest, startGateway } from '../fixtures/gateway.ts';
import { allConnected, openService, SERVICES, writeEnv } from '../fixtures/platforms/index.ts';
import { makeRepo } from '../fixtures/repos/git.ts';
import { storedRows, useModel } from '../fixtures/runs.ts';

const KILLS = 50;

test(`${KILLS} kills of the gateway under traffic lose and repeat no prompt`, { timeout: 400_000 }, async () => {
  await useModel(async (request) => {
    await sleep(30);
    return { text: isTitleRequest(request) ? 'Title' : `Did ${request.messages.at(-1).content}` };
  });
  const services = await Promise.all(Object.keys(SERVICES).map(openService));
  writeEnv(Object.assign({}, ...services.map(({ variables }) => variables)));
  const repo = makeRepo();
  await hermesJson(repo, ['worktree', 'new', 'first']);
  let pid = await startGateway();
  await allConnected();
  // Two chats queue and two steer, and one of each works in a tree.
  for (const [at, service] of services.entries()) {
    await service.ask(`/busy ${at < 2 ? 'queue' : 'steer'}`, 'During a turn');
    if (at % 2 === 0) await service.ask(`/repo ${repo}`, 'now works on');
  }

  const sent = services.map(() => []);
  const sendOne = (at) => services[at].say(sent[at][sent[at].push(`prompt-${at}-${sent[at].length}.`) - 1]);
  for (const lifetime of fc.sample(fc.noBias(fc.integer({ min: 0, max: 900 })), { seed: 21, numRuns: KILLS })) {
    const killing = sleep(lifetime).then(() => crash(pid));
    for (const at of services.keys()) await sleep(lifetime / 4).then(() => sendOne(at));
    await killing;
    pid = await startGateway();
    // Or a slow machine would only ever be killed while it starts.
    if (lifetime % 2 === 0) await allConnected();
  }
  for (const [at, service] of services.entries()) {
    sendOne(at);
    await service.hear(new RegExp(`^Did .*${sent[at].at(-1)}`, 's'));
  }
  await until(() => storedRows("SELECT 1 FROM outbox WHERE status = 'waiting'").length === 0);

  const transcript = storedRows("SELECT content FROM messages WHERE role = 'user' ORDER BY id").flatMap(
    ({ content }) => content.match(/prompt-\d-\d+\./g) ?? [],
  );
  const turns = storedRows('SELECT prompt, status FROM turns');
  for (const [at, service] of services.entries()) {
    expect(transcript.filter((prompt) => prompt.startsWith(`prompt-${at}-`)).sort()).toEqual(sent[at].toSorted());
    const told = service.messages.map(({ text }) => text).join('\n');
    const own = turns.filter(({ prompt }) => sent[at].includes(prompt));
    // Each is answered, or reported as cut off, or was read during another's turn.
    expect(
      own.filter(({ prompt, status }) => status === 'discarded' && !told.includes(`died during "${prompt}"`)),
    ).toEqual([]);
    if (at < 2) expect(own.filter(({ prompt }) => !told.includes(prompt))).toEqual([]);
    expect(told).not.toContain('✗ Not passed');
  }
  expect(turns.filter(({ status }) => status === 'discarded').length, 'some kills came during a turn').toBeGreaterThan(
    0,
  );
});
