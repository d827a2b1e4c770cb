import { existsSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { commandReference } from '../../scripts/command-reference.ts';
import { read } from '../fixtures/scratch.ts';

const root = join(import.meta.dirname, '../..');
const docs = readdirSync(join(root, 'docs')).filter((name) => name.endsWith('.md'));

const proseOf = (page: string): string => read(root, page).replace(/^ *```[\s\S]*?^ *```/gm, '');

const linksOf = (page: string): string[] =>
  [...proseOf(page).matchAll(/\]\(([^)\s]+)\)/g)].map(([, link]) => link).filter((link) => !/^[a-z]+:/.test(link));

/** As GitHub makes them from the headings. */
const anchorsOf = (page: string): string[] =>
  [...proseOf(page).matchAll(/^#+ (.+)$/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, '')
      .replaceAll(' ', '-'),
  );

function leadsSomewhere(page: string, link: string): boolean {
  const [file, anchor] = link.split('#');
  const target = file ? join(dirname(page), file) : page;
  return existsSync(join(root, target)) && (!anchor || anchorsOf(target).includes(anchor));
}

test('docs/commands.md is what the help text says (`npm run docs:commands` rewrites it)', async () => {
  await expect(commandReference()).toMatchFileSnapshot(join(root, 'docs/commands.md'));
});

test('every relative link in the manual leads to a file, and to a heading that it has', () => {
  const links = ['README.md', ...docs.map((name) => `docs/${name}`)].flatMap((page) =>
    linksOf(page).map((link) => ({ page, link })),
  );
  expect(links).not.toEqual([]);
  expect(links.filter(({ page, link }) => !leadsSomewhere(page, link))).toEqual([]);
});

test('docs/README.md lists every page', () => {
  const listed = linksOf('docs/README.md');
  expect(docs.filter((name) => name !== 'README.md' && !listed.includes(name))).toEqual([]);
});
