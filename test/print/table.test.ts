import stringWidth from 'string-width';
import { expect, test } from 'vitest';
import { renderTable } from '../../src/print/table.ts';

const COLUMNS = [{ title: 'TREE' }, { title: 'SIZE', right: true }, { title: 'VERDICT' }, { title: 'REASON' }];
const ROWS = [
  ['short', '1 KB', 'keep', 'idle 3h, due in 21h; 2 changed files, 14 untracked files, ignored .env and 4 more'],
  ['日本語の作業ツリー', '12 MB', 'reap-archive', `ignored ${'設定'.repeat(50)}.db`],
  ['cafe\u0301-👩‍👩‍👧', '', 'reap', ''],
];
const letters = (texts) => texts.join('').replace(/[ ,]/g, '');

test.for([20, 40, 80, 160])('a table fits %i columns and cuts nothing off', async (width) => {
  for (const rows of [ROWS, [...ROWS, ['x'.repeat(100), '1 KB', 'keep', 'a long name']]]) {
    const lines = await renderTable(COLUMNS, rows, width);
    expect(lines.filter((line) => stringWidth(line) > width)).toEqual([]);
    expect(letters(lines)).toContain(letters(rows.flat()));
  }
});

test('columns line up by width on the screen, and in a pipe one row is one line', async () => {
  const lines = await renderTable(COLUMNS, ROWS, Number.POSITIVE_INFINITY);
  expect(lines.map((line) => stringWidth(line.slice(0, line.search(/VERDICT|keep|reap/))))).toEqual([27, 27, 27, 27]);
});

test('control characters in a cell are shown, not obeyed', async () => {
  const [, row] = await renderTable([{ title: 'A' }, { title: 'B' }], [['a\x1b[2J\nb', 'c\r\u202ed\x9b']], 80);
  expect(row).toBe('a\\x1b[2J\\nb  c\\x0d\\u202ed\\x9b');
});

test.for(['-5', '0', 'wide', '0.5'])('COLUMNS=%s is ignored', async (value) => {
  process.env.COLUMNS = value;
  expect(await renderTable(COLUMNS, ROWS)).toHaveLength(4);
});
