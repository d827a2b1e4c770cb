import { loadRepoSettings } from '../config/settings.js';
import { matcherFor } from './patterns.js';
import type { Workspace } from './workspace.js';

/** Lock files, manifests and tool versions: what an install reads. */
const USUAL =
  `*.lock *.lockb *.lockfile *-lock.* *.lock.* npm-shrinkwrap.json package.json pnpm-workspace.yaml deno.json*
  .npmrc .yarnrc* patches/ requirements*.txt requirements/ constraints*.txt pyproject.toml setup.py setup.cfg Pipfile
  environment.y*ml go.mod go.sum go.work Cargo.toml rust-toolchain* Gemfile *.gemspec composer.json pom.xml *.gradle
  *.gradle.kts *.versions.toml *.csproj *.fsproj Directory.*.props mix.exs pubspec.yaml Package.* Podfile
  CMakeLists.txt [Mm]akefile GNUmakefile [Jj]ustfile Dockerfile *compose.y*ml *.nix .tool-versions *mise.toml .nvmrc
  .*-version .gitmodules .hermes/`.split(/\s+/);

/** Whether a change to a file may change what `setup` does: a usual one, one that a command names, or `setup_inputs`. */
export async function setupInputMatcher(
  { repoSettings }: Workspace,
  tree: string,
  commands: readonly string[],
): Promise<(file: string) => boolean> {
  const settings = repoSettings ?? (await loadRepoSettings(tree, () => {}));
  const matches = matcherFor([...USUAL, ...(settings?.setupInputs ?? [])]);
  const words = commands.flatMap((command) => command.split(/[\s"'=;&|<>()]+/));
  const named = words.map((word) => word.replace(/^\.\/|\/$/g, '')).filter((word) => /[./]/.test(word));
  const isNamed = (file: string): boolean =>
    named.some((word) => `/${file}`.endsWith(`/${word}`) || file.startsWith(`${word}/`));
  return (file) => matches(file, false) || isNamed(file) || words.includes(file);
}
