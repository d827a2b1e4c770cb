import fc from 'fast-check';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { resolveHome } from '../../src/config/home.ts';
import { findTarget, loadPlatforms } from '../../src/config/platforms.ts';
import { partsOf } from '../../src/platforms/parts.ts';
import { secretsOf } from '../../src/process/secrets.ts';
import { block, plain } from '../../src/session/outbox.ts';
import { approveCode, isPaired, requestCode } from '../../src/session/pairings.ts';
import { openSessionStore } from '../../src/session/store.ts';
import { addTurn, requeueUnheard } from '../../src/session/turns.ts';
import { write } from '../fixtures/scratch.ts';

const SIZE = { limit: 800, measure: ({ style, text }) => text.length + (style === 'plain' ? 0 : 8) };
const textOf = ({ spans }) => spans.map(({ text }) => text).join('');

function openStore() {
  const store = openSessionStore(resolveHome());
  onTestFinished(() => store.close());
  return store;
}

describe('splitting', () => {
  test('every part fits, and no character is lost or cut in two', () => {
    const text = fc.string({
      unit: fc.constantFrom('a', 'word ', '\n', '😀', 'x'.repeat(60)),
      maxLength: 20,
      size: 'max',
    });
    const span = fc.record({ style: fc.constantFrom('plain', 'bold', 'code', 'block'), text });
    const property = fc.property(fc.array(span, { maxLength: 5 }), (spans) => {
      const { parts, file } = partsOf({ spans }, SIZE);
      for (const part of parts) {
        expect(part.spans.reduce((sum, one) => sum + SIZE.measure(one), 0)).toBeLessThanOrEqual(SIZE.limit);
        expect(textOf(part).isWellFormed() && textOf(part).trim() !== '').toBe(true);
      }
      expect((file?.text ?? parts.map(textOf).join('')).replace(/\s/g, '')).toBe(textOf({ spans }).replace(/\s/g, ''));
    });
    fc.assert(property, { seed: 21, numRuns: 300 });
  });

  test('code that fits in one message is moved there whole, and the buttons come last', () => {
    const [code, buttons] = ['line\n'.repeat(50).trim(), [{ label: 'Yes', text: 'yes' }]];
    expect(partsOf({ spans: [plain('x'.repeat(100)), block(code)], buttons }, SIZE).parts).toEqual([
      { spans: [plain('x'.repeat(100))], buttons: [] },
      { spans: [block(code)], buttons },
    ]);
  });

  test('a very long answer goes as a file', () => {
    const markdown = '*a [b '.repeat(200_000);
    expect(partsOf({ markdown }, SIZE)).toMatchObject({ parts: [{}], file: { name: 'message.md', text: markdown } });
  });

  test.each([
    ['# Title\n\nSee __init__.py and a_b_c.', 'Title\n\nSee __init__.py and a_b_c.'],
    ['- one\n- **two**\n  - inner\n\n1. first\n2. `a < b`', '• one\n• two\n  • inner\n\n1. first\n2. a < b'],
    ['- [x] done\n- [ ] open', '• [x] done\n• [ ] open'],
    ['[docs](https://example.com/x) <b>& more</b>', 'docs (https://example.com/x) <b>& more</b>'],
    ['Run:\n```sh\nls\n```\nDone.', 'Run:\nls\nDone.'],
    ['rm \u202egpj.txt \x1b[2J', 'rm \\u202egpj.txt \\x1b[2J'],
  ])('Markdown is shown as it was meant: %j', (markdown, shown) => {
    expect(partsOf({ markdown }, SIZE).parts.map(textOf)).toEqual([shown]);
  });
});

describe('pairing', () => {
  const asker = (user_id) => ({ platform: 'telegram', chat_id: user_id, user_id, user_name: 'A' });

  test('a code is random, repeated at most every ten minutes, and dead after an hour', () => {
    const [store, now] = [openStore(), vi.spyOn(Date, 'now').mockReturnValue(1e12)];
    onTestFinished(() => now.mockRestore());
    const codes = Array.from({ length: 12 }, (_, at) => requestCode(store, asker(String(at))));
    expect(new Set(codes.slice(0, 10).filter((code) => /^[A-HJ-NP-Z2-9]{8}$/.test(code))).size).toBe(10);
    expect([...codes.slice(10), requestCode(store, asker('0'))]).toEqual([undefined, undefined, undefined]);
    now.mockReturnValue(1e12 + 11 * 60_000);
    expect(requestCode(store, asker('0'))).toBe(codes[0]);
    expect(() => approveCode(store, codes[1], 'slack')).toThrow('Nobody is waiting');
    approveCode(store, codes[1]);
    now.mockReturnValue(1e12 + 61 * 60_000);
    expect(() => approveCode(store, codes[0])).toThrow('Nobody is waiting');
    expect(
      [
        ['telegram', '0'],
        ['telegram', '1'],
        ['slack', '1'],
      ].map((who) => isPaired(store, ...who)),
    ).toEqual([false, true, false]);
  });
});

test('after a crash, only a prompt that no model can have heard is queued again', () => {
  const store = openStore();
  const thread = store.createSession({ cwd: '/', model: 'm', provider: 'custom' });
  const [lost] = ['heard', 'steered and heard', 'not read'].map((prompt) => addTurn(store, thread, prompt, prompt));
  store.run("UPDATE turns SET status = iif(id = ?, 'unknown', 'steered')", lost.id);
  for (const content of ['A note.\n\nheard', 'steered and heard'])
    store.appendMessage(thread, { role: 'user', content });
  expect(requeueUnheard(store, lost)).toBe(false);
  expect(store.all("SELECT prompt FROM turns WHERE status = 'queued'")).toEqual([{ prompt: 'not read' }]);
});

describe('settings', () => {
  const load = (text) => {
    write(process.env.HERMES_HOME, { '.env': text });
    return loadPlatforms(resolveHome());
  };

  test('a .env as people save it reads like a clean one', async () => {
    const clean = await load('TELEGRAM_BOT_TOKEN=1:a\nTELEGRAM_ALLOWED_USERS=1,2\n');
    expect(clean).toMatchObject([{ platform: 'telegram', allowedUsers: ['1', '2'], allowsAll: false }]);
    expect(await load('\ufeffexport TELEGRAM_BOT_TOKEN = "1:a"\r\n\r\nTELEGRAM_ALLOWED_USERS= 1, 2, # us\r\n')).toEqual(
      clean,
    );
  });

  test("a platform that is turned off, or another program's WEBHOOK_SECRET, sets nothing up", async () => {
    expect(await load('TELEGRAM_BOT_TOKEN=1:a\nTELEGRAM_ENABLED=False\nWEBHOOK_SECRET=theirs\n')).toEqual([]);
    expect(await load('SLACK_BOT_TOKEN=x')).toMatchObject([{ missing: ['SLACK_APP_TOKEN'] }]);
  });

  test('a target must be configured', async () => {
    const platforms = await load(
      'DISCORD_BOT_TOKEN=t\nDISCORD_HOME_CHANNEL=5\nDISCORD_TARGETS=6\nDISCORD_ALLOWED_USERS=7',
    );
    expect(['home', 'Discord', 'discord:6'].map((name) => findTarget(platforms, name).chat_id)).toEqual([
      '5',
      '5',
      '6',
    ]);
    for (const name of ['discord:7', 'discord:', 'home:6', 'slack:5'])
      expect(() => findTarget(platforms, name)).toThrow('not a configured target');
    expect(() => findTarget(platforms, 'slack')).toThrow('No home channel');
  });

  test("the webhook's address is no secret", () => {
    expect(secretsOf({ WEBHOOK_HOST: '127.0.0.1', WEBHOOK_SECRET: 'hidden' })).toEqual(['hidden']);
  });
});
