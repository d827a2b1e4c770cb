/** Build output can be made again and need not be archived, but a name such as `build` can also hold real work. */
import path from 'node:path';
import { matcherFor, type PathMatcher } from '../worktree/patterns.js';
import type { Scan } from './scan.js';

/** Ordinary words, which name source and notes as well as build output. */
const COMMON_WORD = /^(build|dist|target|coverage)\/?$/;

const MANIFEST =
  /^(package\.json|deno\.jsonc?|Cargo\.toml|go\.mod|pom\.xml|build\.(gradle(\.kts)?|sbt|zig)|pyproject\.toml|setup\.(py|cfg)|CMakeLists\.txt|meson\.build|(GNU)?[Mm]akefile|Gemfile|composer\.json|pubspec\.yaml|mix\.exs|project\.clj|Package\.swift|.+\.(csproj|fsproj|cabal))$/;

export function isCommonWord(file: string): boolean {
  return COMMON_WORD.test(path.basename(file));
}

/** Trees of one repository have much the same folders, and a matcher remembers its answers. */
const compiled = new WeakMap<readonly string[], Record<'all' | 'specific', PathMatcher>>();

/**
 * Whether the `disposable` patterns match a path itself; a match of a folder above it is the caller's to weigh. A bare
 * `build/` and its like count only at the root or beside a project file, so not for `src/build/` or `notes/target/`.
 */
export function disposableMatcher(
  patterns: readonly string[],
  scan: Scan,
): (file: string, isFolder: boolean) => boolean {
  const { all, specific } = compiled.get(patterns) ?? {
    all: matcherFor(patterns),
    specific: matcherFor(patterns.filter((pattern) => !COMMON_WORD.test(pattern))),
  };
  compiled.set(patterns, { all, specific });
  let projects: Set<string> | undefined;
  const isProject = (folder: string): boolean => {
    projects ??= new Set(
      [...scan.entries.keys()].filter((file) => MANIFEST.test(path.basename(file))).map(path.dirname),
    );
    return projects.has(folder);
  };
  return (file, isFolder) => {
    const parent = path.dirname(file);
    const matches = isCommonWord(file) && parent !== '.' && !isProject(parent) ? specific : all;
    return matches(parent !== '.' && all(parent, true) ? path.basename(file) : file, isFolder);
  };
}
