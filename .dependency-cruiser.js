/** Each row may import from the rows above it, and not from its neighbour. */
const LAYERS = [
  ['base'],
  ['config', 'process'],
  ['git', 'hooks'],
  ['worktree'],
  ['inspect', 'proof', 'forge'],
  ['sandbox'],
  ['archive', 'checkpoint'],
  ['sweep'],
  ['agent', 'lifecycle'],
  ['session', 'extension', 'voice'],
  ['lane', 'platforms'],
  ['conversation'],
  ['drivers'],
  ['task', 'follow-up', 'publish'],
  ['batch', 'cron'],
  ['remote'],
  ['land', 'gateway'],
  ['run'],
  ['pull-requests'],
  ['api', 'setup'],
  ['server', 'print'],
  ['operation'],
  ['tui', 'dashboard'],
  ['browser', 'messaging'],
  ['cli', 'index'],
];

/** Only the CLI uses these, and carries them. As dependencies, every user of the library would have to install them. */
const BUNDLED_ONLY = '@earendil-works/pi-tui|grammy|@slack/|@discordjs/|discord-api-types|standardwebhooks|marked';

const within = (...names) => `^src/(${names.join('|')})(/|\\.ts$)`;
const forbid = (name, from, to) => ({ name, severity: 'error', from, to });

export default {
  forbidden: [
    ...LAYERS.flatMap((row, at) =>
      row.map((layer) =>
        forbid(
          `${layer}-imports-only-earlier-layers`,
          { path: within(layer) },
          { path: '^src/', pathNot: within(layer, ...LAYERS.slice(0, at).flat()) },
        ),
      ),
    ),
    forbid(
      'agent-and-session-know-no-git',
      { path: within('agent', 'session') },
      { path: within('git', 'worktree', 'inspect', 'proof', 'archive', 'sweep') },
    ),
    forbid(
      'the-browser-runs-no-code-for-node',
      { path: within('browser') },
      { path: '^src/', pathNot: [within('browser'), '^src/base/text.ts$'], dependencyTypesNot: ['type-only'] },
    ),
    forbid('nothing-imports-the-browser', { pathNot: within('browser') }, { path: within('browser') }),
    forbid('every-folder-is-a-layer', {}, { path: '^src/', pathNot: within(...LAYERS.flat()) }),
    forbid('no-cycles', {}, { circular: true }),
    forbid('no-unresolved-imports', { path: '^src/' }, { couldNotResolve: true }),
    forbid(
      'no-development-packages',
      { path: '^src/', pathNot: within('browser') },
      { dependencyTypes: ['npm-dev'], pathNot: ['@types/', BUNDLED_ONLY] },
    ),
  ],
  options: {
    doNotFollow: { path: 'node_modules' },
    tsPreCompilationDeps: true,
    tsConfig: { fileName: 'tsconfig.json' },
    enhancedResolveOptions: { exportsFields: ['exports'], conditionNames: ['import', 'node', 'default'] },
  },
};
