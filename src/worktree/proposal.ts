/** The settings that a repository's files suggest. */
import path from 'node:path';
import { shellWord } from '../base/text.js';
import { mainGit } from '../git/repository.js';
import { readStatus } from '../git/status.js';
import { readManifests } from './dependencies/node.js';
import type { Manifest } from './dependencies/node-manifest.js';
import { readinessAt } from './dependencies/offer.js';
import { filesOfCommit, type ProjectFiles } from './dependencies/project.js';
import { projectsIn } from './dependencies/supply.js';
import { foldersOf, matcherFor } from './patterns.js';
import type { Workspace } from './workspace.js';

export interface Proposal {
  setup: string[];
  check: string[];
  /** Lines for `.worktreeinclude`. */
  include: string[];
}

/** Ignored files that a working copy needs and that no install makes. */
const LOCAL_SETTINGS = `.env .env.* *.env .envrc .dev.vars *.local *.local.* .npmrc .tool-versions local.properties
  local_settings.py master.key database.yml`.split(/\s+/);

/** `tracked` are the files of the commit. */
export async function propose(workspace: Workspace, commit: string, tracked: readonly string[]): Promise<Proposal> {
  const git = mainGit(workspace.repo);
  const [files, readiness, status] = await Promise.all([
    filesOfCommit(workspace.repo, commit),
    readinessAt(workspace, commit, []),
    git && readStatus(git, { untracked: 'normal', ignored: true }),
  ]);
  const isLocal = matcherFor(LOCAL_SETTINGS);
  const needed = (status?.ignored ?? []).filter((name) => !name.endsWith('/') && isLocal(name, false));
  return {
    // An install that the main checkout can give is faster and smaller than any command's.
    setup: readiness.filter(({ why }) => why).map(({ project }) => project.install),
    check: checksOf(workspace, files, tracked),
    include: needed.filter((name) => !/\p{Cc}/u.test(name)).map((name) => `/${name.replace(/[\\*?[ ]/g, '\\$&')}`),
  };
}

function checksOf(workspace: Workspace, files: ProjectFiles, tracked: readonly string[]): string[] {
  const [projects, manifests, folders] = [projectsIn(workspace, files), readManifests(files), foldersOf(tracked)];
  const inFolder = (dir: string, command: string): string =>
    dir === '.' ? command : `cd ${shellWord(`./${dir}`)} && ${command}`;
  const managers = new Map([
    ['.', 'npm'],
    ...projects.flatMap((one): [string, string][] => ('manifests' in one ? [[one.dir, one.manager]] : [])),
  ]);
  const ofNode = [...managers].flatMap(([dir, manager]) => {
    const { test, pretest = '', build } = manifests.get(dir)?.scripts ?? {};
    if (!test || /no test specified/.test(test)) return [];
    // In `setup` it would run once, and a later check would test what an earlier commit had built.
    const needsBuild =
      build &&
      !/(^|\s)(build|tsc)(\s|$)/.test(`${pretest} ${test}`) &&
      [...manifests].some((one) => isBuilt(...one, folders));
    return [...(needsBuild ? ['build'] : []), 'test'].map((script) =>
      inFolder(dir, `${manager.replace('berry', 'yarn')} run ${script}`),
    );
  });
  const ofPython = projects
    .filter(
      ({ ecosystem, dir }) =>
        ecosystem === 'python' &&
        tracked.some(
          (name) => (dir === '.' || name.startsWith(`${dir}/`)) && /(^|\/)(test_[^/]*|[^/]*_test)\.py$/.test(name),
        ),
    )
    .map(({ dir, marks }) => {
      const usesPytest =
        files.names.some((name) => /pytest/.test(files.read(name) ?? '')) ||
        tracked.some((name) => /(^|\/)(conftest\.py|pytest\.ini)$/.test(name));
      const python =
        dir === '.' ? 'python3' : path.relative(dir, path.join(path.dirname(marks[0] ?? ''), 'bin/python'));
      return inFolder(dir, `${shellWord(python)} -m ${usesPytest ? 'pytest' : 'unittest discover'}`);
    });
  const others = Object.entries({ 'Cargo.toml': 'cargo test', 'go.mod': 'go test ./...' });
  return [...ofNode, ...ofPython, ...others.filter(([name]) => tracked.includes(name)).map(([, command]) => command)];
}

/** Whether a package's entry points are in a folder that no commit has. */
function isBuilt(dir: string, { main, exports, bin }: Manifest, folders: ReadonlySet<string>): boolean {
  const outputs = JSON.stringify([main, exports, bin]).matchAll(/"(?:\.\/)?(dist|build|lib|out)\//g);
  return [...outputs].some(([, folder = '']) => !folders.has(path.join(dir, folder)));
}
