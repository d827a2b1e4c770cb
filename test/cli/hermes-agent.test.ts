// What someone who comes from Hermes Agent would type: each is accepted, or is told that it is left out.
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { PROVIDER_NAMES } from '../../src/agent/providers.ts';
import { parseToolsets } from '../../src/agent/toolsets.ts';
import { buildProgram } from '../../src/cli/program.ts';
import { parseConfig } from '../../src/config/schema.ts';
import { COMMANDS, parseCommand } from '../../src/tui/slash/table.ts';
import { hermes } from '../fixtures/cli.ts';
import { inCheckout, pluginSchema, skillText } from '../fixtures/extensions.ts';
import { tidyGateway } from '../fixtures/gateway.ts';
import { makeRepo } from '../fixtures/repos/git.ts';
import { shellCall, useModel } from '../fixtures/runs.ts';
import { read, writeConfig } from '../fixtures/scratch.ts';
import { hasTmux, openTmux } from '../fixtures/tmux.ts';

const { commands, slash, configs, left_out } = parse(read(inCheckout('test/fixtures/hermes-agent.yaml')));
const argsOf = (line) => [...line.matchAll(/"([^"]*)"|\S+/g)].map(([word, quoted = word]) => quoted).slice(1);

test.each(commands)('%s', async (line) => {
  const program = buildProgram('0', () => undefined).hook('preAction', (_, command) => Promise.reject({ command }));
  const { command, message } = await program.parseAsync(argsOf(line), { from: 'user' }).catch((stopped) => stopped);
  expect(message).toBeUndefined();
  // The commands that have subcommands take any word, so as to suggest the nearest.
  expect(command.args.length).toBeLessThanOrEqual(command.registeredArguments.length);
  const { toolsets = '', provider = 'custom' } = command.optsWithGlobals();
  expect(() => parseToolsets(toolsets)).not.toThrow();
  expect(PROVIDER_NAMES).toContain(provider);
});

test.each(configs)('every key is read of %j', (source) => {
  const { values } = parseConfig('config.yaml', source, expect.unreachable);
  const keysOf = (data) =>
    data?.constructor === Object
      ? Object.fromEntries(Object.entries(data).map(([key, value]) => [key, keysOf(value)]))
      : data
        ? expect.anything()
        : expect.toBeOneOf([data, undefined]);
  expect(values).toMatchObject(keysOf(parse(source)));
});

test('what is left out says so', async () => {
  await useModel(() => shellCall('true'));
  const repo = makeRepo();
  for (const line of left_out.commands)
    expect((await hermes(repo, argsOf(line))).stderr).toContain('is left out, since');
  for (const config of left_out.configs) {
    writeConfig(config);
    expect((await hermes(repo, ['-z', 'Hello'])).stderr).toContain('is left out, since');
  }
});

describe.skipIf(!hasTmux)('at a terminal', () => {
  test('every slash command is taken as it is written', async () => {
    await useModel(() => ({ text: 'Heard.' }));
    tidyGateway();
    const manifest = JSON.stringify({ $schema: pluginSchema('plugin'), name: 'kit' });
    const source = makeRepo({ files: { 'plugin.json': manifest, 'skills/a/SKILL.md': skillText('a') } });
    const terminal = await openTmux(makeRepo(), 'hermes');
    expect(slash.filter((line) => !parseCommand(line, COMMANDS)?.command)).toEqual([]);
    // These open a picker, or end the session.
    const typed = slash.filter((line) => !/^\/(model|thread|sessions|settings|gateway restart|quit)$/.test(line));
    for (const [at, line] of [...typed, ...left_out.slash].entries()) {
      await terminal.enter(`${line.replace('SOURCE', source)}\r!echo mark-$((${at}))-`, `mark-${at}-`);
      await terminal.idle();
    }
    expect(terminal.all()).not.toMatch(/is not a command|(?<!has 0 prompts. )Usage:|Cannot use/);
    expect(terminal.all().match(/is\sleft\sout,/g)).toHaveLength(left_out.slash.length);
  });
});
