import { describe, expect, test } from 'vitest';
import { parseLaneFile } from '../../src/batch/lane-file.ts';
import { planLanes } from '../../src/batch/plan.ts';
import { shardOf } from '../../src/batch/shard.ts';
import { resolveHome } from '../../src/config/home.ts';
import { loadSettings } from '../../src/config/settings.ts';

async function plan(text, file = 'f', given = {}) {
  const settings = await loadSettings(resolveHome(), () => {});
  return planLanes(parseLaneFile(file, text), { settings, redact: (one) => one, given, flags: {} });
}

test('top-level keys are defaults, flags win over them, and a lane wins over both', async () => {
  const text = `check: npm test            # for all\r
Timeout: 20m\r
model: small\r
lanes:\r
  - {name: fix-123, prompt: "Fix issue #123"}\r
  - {name: docs, prompt: "Document it", agent: Claude, needs: [fix-123], retries: 0}\r
  - {name: 1.10, command: [npm, update, 1.10, ""], check: []}\r
`;
  expect(await plan(text, 'f', { retries: 3, timeout: '1h' })).toMatchObject([
    {
      key: 'fix-123',
      prompt: 'Fix issue #123',
      agent: 'hermes',
      check: ['npm test'],
      timeout_ms: 3_600_000,
      retries: 3,
      flags: { model: 'small' },
    },
    { key: 'docs', agent: 'claude', needs: ['fix-123'], retries: 0, flags: { model: undefined } },
    { key: '1.10', command: ['npm', 'update', '1.10', ''], check: [] },
  ]);
});

test.each([
  ['# a comment\n\nFix it: now\n#12 is broken\n'],
  ['{"prompt": "Fix it: now"}\n\n{"prompt": "#12 is broken"}\n'],
  ['[{"prompt": "Fix it: now"}, "#12 is broken"]'],
  ['{"lanes": [\n\t{"prompt": "Fix it: now"},\n\t{"prompt": "#12 is broken"}]}'],
  ['---\n- prompt: "Fix it: now"\n- "#12 is broken"\n'],
])('each format gives the same lanes: %j', async (text) => {
  expect((await plan(text)).map(({ key, prompt }) => [key.slice(0, -5), prompt])).toEqual([
    ['fix-it-now', 'Fix it: now'],
    ['12-is-broken', '#12 is broken'],
  ]);
});

describe('a bad file is refused with its line', () => {
  test.each([
    ['lanes:\n- {name: a, prompt: x}\n- {name: A, prompt: y}', 'f:3: the name A is taken by the lane on line 2'],
    ['lanes:\n- {name: a, prompt: x, attempts: 2}\n- {name: a.2, prompt: y}', 'f:3: the name a.2 is taken'],
    [
      'lanes:\n- {name: a, prompt: x, needs: b}\n- name: b\n  prompt: y\n  needs: [a]',
      'f:5: the needs form a cycle: a needs b needs a',
    ],
    ['lanes:\n- {name: fix, prompt: x}\n- {prompt: y, needs: fxi}', /f:3: .* no such lane. Did you mean fix\?/],
    ['lanes:\n- name: a\n  promt: x', 'f:3: unknown key "promt". Did you mean prompt?'],
    ['lane:\n- prompt: x', 'f:1: unknown key "lane". Did you mean lanes?'],
    ['lanes:\n- prompt: x\n  prompt: y', 'f:3: prompt is set twice'],
    ['lanes:\n- prompt: Fix issue #123', 'f:2: YAML takes "#123" for a comment'],
    ['timeout: 20\nlanes: [x]', 'f:1: timeout must be a time such as'],
    ['lanes:\n- {prompt: x, command: [y]}', 'f:2: a lane needs a prompt or a command, and not both'],
    ['lanes:\n- {prompt: x, agent: nobody}', 'f:2: agent must be one of hermes, claude'],
    ['lanes:\n- {name: ../x, prompt: x}', 'f:2: "../x" cannot name a tree'],
    ['{"prompt": "x"}\n{"prompt": "y"\n', 'f:2: '],
    ['{"prompt": "x"}\n{"prompt": "y", "__proto__": 1}\n', 'f:2: unknown key'],
    [`lanes: ${'['.repeat(100)}`, 'f:1: nested deeper than the limit'],
    ['x\n'.repeat(1001), 'f:1001: a run has at most 1000 lanes'],
    ['# nothing\n', 'There are no lanes in f'],
  ])('%#', (text, message) => expect(plan(text)).rejects.toThrow(message));
});

test('shards share out every lane once, and keep needs together', async () => {
  const specs = await plan(
    'lanes: [{name: a, prompt: x}, {name: b, prompt: x}, {name: c, prompt: x}, {name: d, prompt: x, needs: [a, e]}, {name: e, prompt: x}]',
  );
  const keys = (index) => shardOf(specs, { index, count: 4 }).map(({ key }) => key);
  expect([1, 2, 3, 4].map(keys)).toEqual([['a', 'd', 'e'], ['b'], ['c'], []]);
  expect(() => keys(5)).toThrow('not 5/4');
});

test('an array in JSON Lines, a long cycle and a file of countless values are each refused in a line', async () => {
  for (const text of ['[{"prompt": "a"}]', '[\n{"prompt": "a"}\n]'])
    await expect(plan(text, 'f.jsonl')).rejects.toThrow(/^f.jsonl:1: this is a JSON array.*Name the file .json/);
  const ring = Array.from({ length: 900 }, (_, n) => ({ name: `l${n}`, prompt: 'x', needs: [`l${(n + 1) % 900}`] }));
  await expect(plan(JSON.stringify(ring))).rejects.toThrow(
    /: l0 needs l1, and so on through 897 more lanes, until l899 needs l0. Take one of these needs out.$/,
  );
  const many = {
    'f.yaml': '- {name: a, prompt: x}\n'.repeat(250_000),
    'f.jsonl': `{"needs": [${'1,'.repeat(3000)}1]}\n`.repeat(999),
  };
  for (const [name, text] of Object.entries(many))
    await expect(plan(text, name)).rejects.toThrow('over the limit of 400,000 values');
});
