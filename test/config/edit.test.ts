import { chmodSync, lstatSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import dotenv from 'dotenv';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { saveSettingsFile, withModelSettings, withVariable } from '../../src/config/edit.js';
import { read, scratch, write } from '../fixtures/scratch.js';

const fileWith = (text: string) => join(write(scratch(), { file: text }), 'file');
const edited = (text: string) => withModelSettings(fileWith(text), { default: '1.5', base_url: undefined });

test('only the named settings change', () => {
  const around = (model: string) =>
    `# top\nid: 123456789012345678901\nlist:\n- on\n\nmodel:\n${model}\n  theirs: "x" # too\n`;
  expect(edited(around('  Default: old # why'))).toBe(around('  Default: "1.5" # why'));
});

test.each([
  '# note\n',
  '---\n# note\n',
  'model: old # note\n',
  'model: # note\n',
  'model:\n  base-url: http://x # note\n',
])('the comment of %j survives', (text) => {
  expect(edited(text)).toContain('# note');
  expect(parse(edited(text))).toEqual({ model: { default: '1.5' } });
});

test('an aliased section is copied, and a broken file refused', () => {
  expect(parse(edited('a: &a {default: x}\nmodel: *a\n'))).toEqual({ a: { default: 'x' }, model: { default: '1.5' } });
  expect(() => edited('a: 1\nb: [')).toThrow(/file:2: not valid YAML/);
  expect(() => edited('- a')).toThrow('must be a mapping');
});

test('a variable is replaced in place, but not inside another value', () => {
  const around = (line: string) => `# note\nPEM="a\nKEY=inside\n"\n${line} # why\nKEY2=b`;
  expect(withVariable(fileWith(around('export KEY = "old"')), 'KEY', 'new')).toBe(around('export KEY=new'));
});

test.each(['plain', 'a#b$&', `it's"\\n`])('the value %s reads back', (value) => {
  expect(dotenv.parse(withVariable(fileWith('A=1'), 'KEY', value))).toEqual({ A: '1', KEY: value });
});

test('saving follows links, dangling ones too, and keeps line ends and mode', () => {
  const dir = write(scratch(), { real: 'a\r\n' });
  chmodSync(join(dir, 'real'), 0o664);
  for (const target of ['real', 'absent']) {
    symlinkSync(target, join(dir, `to-${target}`));
    saveSettingsFile(join(dir, `to-${target}`), 'b\n');
    expect(lstatSync(join(dir, `to-${target}`)).isSymbolicLink()).toBe(true);
  }
  expect([read(dir, 'real'), read(dir, 'absent'), statSync(join(dir, 'real')).mode & 0o777]).toEqual([
    'b\r\n',
    'b\n',
    0o664,
  ]);
});
