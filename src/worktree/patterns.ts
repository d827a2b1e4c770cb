import ignore from 'ignore';

/** The Cache Directory Tagging Specification requires this at the start of a `CACHEDIR.TAG`. */
export const CACHE_SIGNATURE = 'Signature: 8a477f597d28d172789f06886806bc55';

/** Tells whether gitignore patterns match a relative path, or a folder above it. */
export type PathMatcher = (file: string, isFolder: boolean) => boolean;

export function matcherFor(patterns: string | readonly string[]): PathMatcher {
  // `allowRelativePaths` only stops the library from throwing on real names such as `...`.
  const rules = ignore({ ignorecase: false, allowRelativePaths: true }).add(patterns);
  return (file, isFolder) => rules.ignores(isFolder ? `${file}/` : file);
}

/** Whether `file` is one of `roots`, or lies under one. */
export function isUnder(roots: ReadonlySet<string> | ReadonlyMap<string, unknown>, file: string): boolean {
  if (roots.size === 0) return false;
  for (let end = file.length; end > 0; end = file.lastIndexOf('/', end - 1)) {
    if (roots.has(file.slice(0, end))) return true;
  }
  return false;
}

/** Every folder above the files. */
export function foldersOf(files: Iterable<string>): Set<string> {
  const folders = new Set<string>();
  for (const file of files) {
    for (let end = file.lastIndexOf('/', file.length - 2); end > 0; end = file.lastIndexOf('/', end - 1)) {
      const known = folders.size;
      if (folders.add(file.slice(0, end)).size === known) break;
    }
  }
  return folders;
}
