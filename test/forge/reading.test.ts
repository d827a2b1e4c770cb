import { expect, test } from 'vitest';
import { asData } from '../../src/base/markup.ts';
import { failingPartOf } from '../../src/forge/job-log.ts';
import { siteOf } from '../../src/forge/locate.ts';
import { mentionsIn, saysMore } from '../../src/forge/mentions.ts';

test.each([
  ['Fix issue #123', [[123, true]]],
  ['#5', [[5, true]]],
  [
    'Fix #1 and #2, as was done in #3.',
    [
      [1, true],
      [2, true],
      [3, false],
    ],
  ],
  ['Port the change of other/project#9 here', [[9, false]]],
  ['Solve https://github.com/a/b/issues/4#issuecomment-77.', [[4, true]]],
  ['Make the colour #123456, as `#12` and &#39; and page.html#3 have it', []],
  [`Summarise this ${asData('Fix #8')}`, []],
])('the issues in %j, and whether each is the task', (prompt, expected) => {
  expect(mentionsIn(prompt).map(({ number, isTask }) => [number, isTask])).toEqual(expected);
});

test.each([
  ['Please fix the GitHub issue #123.', false],
  ['https://github.com/a/b/issues/4', false],
  ['Fix #123: commas vanish', true],
  ['#123 パーサーがカンマを落とす', true],
])('whether %j says more than its issue', (prompt, expected) => {
  expect(saysMore(prompt)).toBe(expected);
});

test.each([
  ['git@GitHub.com:owner/name.git', { host: 'github.com', repo: 'owner/name' }],
  ['ssh://git@example.test:2222/owner/name', { host: 'example.test', repo: 'owner/name' }],
  [
    'https://me:secret@example.test:8443/git/owner/name.git/',
    { host: 'example.test:8443', root: 'https://example.test:8443/git', repo: 'owner/name' },
  ],
  ['/srv/owner/name.git', undefined],
  ['file:///srv/owner/name.git', undefined],
  ['https://example.test/owner/%2e%2e%2fname', undefined],
])('the site of %s', (url, expected) => {
  expect(siteOf(url)).toEqual(expected);
});

test('of a long step of a log, its end stays, and the earlier lines that name a failure', () => {
  const step = ['##[group]Run npm test', 'FAIL early.test.js', ...Array(5000).fill('ok'), '1 failed'];
  const log = [
    '##[group]Run npm ci',
    'ERROR harmless',
    ...step,
    '##[error]Process completed with exit code 1.',
    'Cleaning up',
  ];
  const part = failingPartOf(`\uFEFF${log.map((line) => `2026-01-02T03:04:05.1234567Z ${line}`).join('\r\n')}`);
  expect(part.replace(/(ok\n){118}/, '')).toBe(
    '##[group]Run npm test\nFAIL early.test.js\n[…]\n1 failed\n##[error]Process completed with exit code 1.',
  );
});
