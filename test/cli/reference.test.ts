import { join } from 'node:path';
import { expect, test } from 'vitest';
import { buildProgram } from '../../src/cli/program.ts';
import { read } from '../fixtures/scratch.ts';

test('docs/commands.md names every command and flag', () => {
  const page = read(join(import.meta.dirname, '../../docs/commands.md'));
  const wordsOf = (command) => [
    command.name(),
    ...command.options.map(({ long }) => long),
    ...command.createHelp().visibleCommands(command).flatMap(wordsOf),
  ];
  const missing = wordsOf(buildProgram('0')).filter((word) => !new RegExp(`[\`\\[ ]${word}[\`\\] ]`).test(page));
  expect([...new Set(missing)]).toEqual([]);
});
