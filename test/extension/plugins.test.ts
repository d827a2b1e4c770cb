import { existsSync, readdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { installPlugin, listPlugins, removePlugin, updatePlugin } from '../../src/extension/plugins/manage.ts';
import { readPlugin } from '../../src/extension/plugins/package.ts';
import { runTask } from '../../src/index.ts';
import { hermes, hermesJson } from '../fixtures/cli.ts';
import {
  calls,
  FIXTURE_SERVER,
  lastSystem,
  pluginSchema,
  resultsOf,
  skillText,
  toolNames,
  useCallingModel,
} from '../fixtures/extensions.ts';
import { commit, git, makeRepo } from '../fixtures/repos/git.ts';
import { read, scratch, write } from '../fixtures/scratch.ts';

const manifest = (more) => JSON.stringify({ $schema: pluginSchema('plugin'), name: 'kit', ...more });
const servers = (mcpServers) => JSON.stringify({ $schema: pluginSchema('mcp'), mcpServers });
const [ROOT, DATA] = ['ROOT', 'DATA'].map((name) => `\${PLUGIN_${name}}`);
const entry = (...args) => ({ type: 'stdio', command: 'node', args: [FIXTURE_SERVER, ...args] });

test('a plugin runs nothing until it is enabled, nor after an update changes what it runs', async () => {
  const source = makeRepo({
    files: {
      'plugin.json': manifest(),
      'mcp.json': servers({ kit: entry(DATA) }),
      'skills/tip/SKILL.md': skillText('tip'),
    },
  });
  git(source, 'config', '--global', `url.${source}.insteadOf`, 'https://github.com/someone/kit.git');
  const [repo, model] = [makeRepo(), await useCallingModel()];
  const isActive = async () => {
    await runTask({ repo, prompt: 'hi' });
    return [lastSystem(model).includes('About tip'), toolNames(model.requests.at(-1)).includes('mcp__kit__die')];
  };
  const { path } = await hermesJson(repo, ['plugins', 'install', 'someone/kit']);
  expect(await isActive()).toEqual([false, false]);
  expect((await hermes(repo, ['plugins', 'enable', 'kit'])).stderr).toContain(
    `node ${FIXTURE_SERVER} ${process.env.HERMES_HOME}`,
  );
  const { cwd, env, args } = JSON.parse(
    resultsOf(await runTask({ repo, worktree: true, prompt: calls(['mcp__kit__where_am_i']) }))[0],
  );
  expect([cwd, env.PLUGIN_ROOT, args, existsSync(args[0]), lastSystem(model).includes('About tip')]).toEqual([
    path,
    path,
    [env.PLUGIN_DATA],
    true,
    true,
  ]);

  write(path, { 'edited.txt': 'mine' });
  commit(source, { 'plugin.json': manifest({ version: '2' }) });
  expect(await updatePlugin('kit', {})).toMatchObject({ version: '2', enabled: true });
  const replaced = join(process.env.HERMES_HOME, 'plugin-state/replaced');
  expect(read(replaced, readdirSync(replaced)[0], 'edited.txt')).toBe('mine');
  commit(source, { 'mcp.json': servers({ kit: entry('--more') }) });
  expect([(await updatePlugin('kit', {})).enabled, await isActive()]).toEqual([false, [false, false]]);
  commit(source, { 'plugin.json': '{' });
  await expect(updatePlugin('kit', {})).rejects.toThrow(/plugin.json.*Nothing was changed/);
  await hermesJson(repo, ['plugins', 'enable', 'kit']);
  expect((await hermesJson(repo, ['plugins', 'disable', 'kit'])).enabled).toBe(false);
  const { data } = await hermesJson(repo, ['plugins', 'remove', 'kit']);
  expect([await listPlugins({}), existsSync(args[0]), existsSync(data)]).toEqual([[], false, true]);
  expect((await installPlugin(`file://${source}`, { ref: git(source, 'rev-parse', 'HEAD~2') })).version).toBe('2');
});

test('a session does not start again the server of a plugin that has been replaced meanwhile', async () => {
  const source = write(scratch(), { 'plugin.json': manifest(), 'mcp.json': servers({ kit: entry() }) });
  await hermesJson(source, ['plugins', 'install', '.', '--enable']);
  const model = await useCallingModel();
  const nextPrompt = async () => {
    if (model.requests.length > 2) return undefined;
    await removePlugin('kit', {});
    await installPlugin(source, {});
    return 'again';
  };
  await runTask({ repo: makeRepo(), prompt: calls(['mcp__kit__die']), nextPrompt });
  expect(model.requests.map((request) => toolNames(request).includes('mcp__kit__die'))).toEqual([true, false, false]);
});

test('no path of a plugin leaves its folder', async () => {
  const outside = write(scratch(), { 'SKILL.md': skillText('out'), run: '' });
  const stdio = (more) => ({ type: 'stdio', command: 'node', ...more });
  const bad = {
    up: { command: './../x' },
    absolute: { command: '/bin/sh' },
    line: { command: 'sh -c x' },
    linked: { command: './out/run' },
    bare: { cwd: 'x' },
    root: { cwd: `${ROOT}/..` },
    data: { cwd: `${DATA}/../other` },
    env: { env: { PLUGIN_ROOT: '/' } },
    http: { type: 'sse' },
  };
  const entries = {
    ...Object.fromEntries(Object.entries(bad).map(([name, one]) => [name, stdio(one)])),
    good: stdio({ cwd: `${DATA}/x` }),
  };
  const dir = write(scratch(), {
    'plugin.json': `\ufeff${manifest({ extra: 1 })}`,
    'mcp.json': servers(entries),
    'skills/in/SKILL.md': skillText('in'),
  });
  symlinkSync(outside, join(dir, 'out'));
  symlinkSync(outside, join(dir, 'skills/out'));
  const plugin = readPlugin(dir, () => join(outside, 'data'));
  expect([plugin.servers.map(({ name }) => name), plugin.problems.length]).toEqual([
    ['kit.good'],
    Object.keys(bad).length + 1,
  ]);
  const { path, skills } = await installPlugin(dir, {});
  expect([skills, existsSync(join(path, 'out'))]).toEqual([['in'], false]);
  await expect(installPlugin(dir, {})).rejects.toThrow('installed already');
});

test('a bad package or source installs nothing', async () => {
  for (const [source, error] of [
    [write(scratch(), { 'plugin.json': manifest({ name: '../up' }) }), 'name must be'],
    [write(scratch(), { 'plugin.json': '{"name": "kit"}' }), '$schema must be'],
    [scratch(), 'no plugin.json'],
    ['--upload-pack=x', 'no folder, git URL'],
    ['https://me:made-up@example.invalid/x.git', 'no password'],
  ])
    await expect(async () => installPlugin(source, {})).rejects.toThrow(error);
  expect(await listPlugins({})).toEqual([]);
});
