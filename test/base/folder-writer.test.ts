import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { sha256Of } from '../../src/base/file-bytes.ts';
import { FolderWriter } from '../../src/base/folder-writer.ts';
import { filesIn } from '../fixtures/repos/state.ts';
import { scratch, write } from '../fixtures/scratch.ts';

test('a link is never followed to write, chmod or read', () => {
  const [root, outside] = [scratch(), write(scratch(), { file: 'kept' })];
  symlinkSync(join(outside, 'file'), join(root, 'link'));
  const before = filesIn(outside);
  const writer = new FolderWriter(root);
  expect(() => writer.file('link', 0o644)).toThrow('EEXIST');
  writer.chmod('link', 0o777);
  expect(filesIn(outside)).toEqual(before);
  expect(() => sha256Of(join(root, 'link'))).toThrow('ELOOP');
});
