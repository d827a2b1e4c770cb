// Runs each command of docs/getting-started.md, and compares what it prints with the page.
// `WRITE_DOCS=1 npm test -- getting-started` writes the output into the page.
import { writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { bin } from '../fixtures/cli.ts';
import { scriptedModel } from '../fixtures/model.ts';
import { git, makeClone } from '../fixtures/repos/git.ts';
import { read, scratch, write } from '../fixtures/scratch.ts';

const PAGE = join(import.meta.dirname, '../../docs/getting-started.md');

const price = (parameters, body) => `export function price(${parameters}) {\n  return ${body};\n}\n`;
const discount = (body) => `export function discount(cents, percent) {\n  return ${body};\n}\n`;
const GROUPED = "(cents / 100).toLocaleString('en', { minimumFractionDigits: 2 })";

const SHOP = {
  'package.json': JSON.stringify({ name: 'shop', type: 'module', scripts: { test: 'node test.js' } }),
  'src/cart.js': 'export const total = (items) => items.reduce((a, b) => a + b);\n',
  'src/price.js': price('cents', "'$' + (cents / 100).toFixed(2)"),
  'test.js': `import assert from 'node:assert';
    import { total } from './src/cart.js';
    import { price } from './src/price.js';
    assert.equal(price(total([100, 50])), '$1.50');`,
};

/** What the model is asked, the file that it then writes, and its answer. */
const WORK = [
  [
    /empty cart$/,
    'src/cart.js',
    'export const total = (items) => items.reduce((a, b) => a + b, 0);\n',
    'An empty cart now totals 0.',
  ],
  [
    /Resolve the conflicts/,
    'src/price.js',
    price("cents, symbol = '$'", `symbol + ${GROUPED}`),
    'Both changes are kept.',
  ],
  [
    /currency symbol$/,
    'src/price.js',
    price("cents, symbol = '$'", 'symbol + (cents / 100).toFixed(2)'),
    'It takes a symbol.',
  ],
  [/in prices$/, 'src/price.js', price('cents', `'$' + ${GROUPED}`), 'Thousands are separated.'],
  [/discount function$/, 'src/discount.js', discount('cents * (1 - percent / 100)'), 'I added discount().'],
  [
    /Round the discount$/,
    'src/discount.js',
    discount('Math.round((cents * (1 - percent / 100)) / 100) * 100'),
    'discount() now returns whole dollars.',
  ],
  [
    /whole cents$/,
    'src/discount.js',
    discount('Math.round(cents * (1 - percent / 100))'),
    'discount() now returns whole cents.',
  ],
  [/gift cards$/, 'gift-cards.md', '# Gift cards\n', 'I wrote a first sketch in gift-cards.md.'],
];

function script({ messages, tools }) {
  if (!tools?.length) return { text: 'Total an empty cart as 0' };
  const [, path, content, text] = WORK.find(([asked]) =>
    asked.test(messages.findLast(({ role }) => role === 'user').content),
  );
  return messages.at(-1).role === 'user' ? { tools: [{ name: 'write_file', args: { path, content } }] } : { text };
}

/** Without what differs from run to run: hashes, times, sizes, ports, the width of columns, and the order of lanes' progress. */
const steady = (text) =>
  text
    .replace(/\b[0-9a-f]{7}\b|\b[\d.]+(s| KB)\b|:\d{4,5}\b/g, '#')
    .replace(/ +/g, ' ')
    .replace(/(^\[\w+\] \w+\n)+/gm, (lines) => lines.split('\n').sort().join('\n'));

test('the getting-started page is what a day with the product prints, and needs no git command', async () => {
  const [{ repo: clone, remote }, model, page] = [makeClone({ files: SHOP }), await scriptedModel(script), read(PAGE)];
  const repo = join(scratch(), 'shop');
  git(clone, 'clone', '-q', remote, repo);
  write(dirname(repo), { 'shop/.env': 'PORT=3000\n', 'lanes.yaml': /```yaml\n(.*?)```/s.exec(page)[1] });
  expect(page).not.toMatch(/^\$ (?!hermes )|`git \w/m);

  let printed = page;
  for (const [block, body] of page.matchAll(/```console\n(.*?)```/gs)) {
    let text = '';
    for (const [line, args] of body.matchAll(/^\$ hermes (.*)/gm)) {
      const command = `"$0" "$1" ${args.replace(/http:\S+/, model.url)} 2>&1`;
      const { stdout } = await execa('sh', ['-c', command, process.execPath, bin], {
        cwd: repo,
        stdin: 'ignore',
        reject: false,
      });
      text += `${line}\n${stdout.replaceAll(dirname(repo), '~').replaceAll(process.env.HERMES_HOME, '~/.hermes')}\n`;
    }
    printed = printed.replace(block, () => `\`\`\`console\n${text}\`\`\``);
  }
  if (process.env.WRITE_DOCS) writeFileSync(PAGE, printed);
  expect(steady(printed)).toBe(steady(read(PAGE)));
  expect(git(remote, 'show', 'main:src/price.js')).toContain(`symbol + ${GROUPED}`);
  expect(git(remote, 'show', 'main:src/discount.js')).toContain('Math.round(cents');
});
