/** Turns a path into the main checkout, or into another tree, into the same place in one tree. */
import path from 'node:path';
import { isInside } from '../base/files.js';
import type { Repository } from '../git/repository.js';
import { STAGING_PREFIX } from '../git/trees-dirs.js';

const literal = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');

/** A path ends where no name could go on. */
const NAME = String.raw`[\p{L}\p{M}\p{N}_.+@-]`;

export class PathMap {
  readonly tree: string;
  readonly #source: string;
  #pattern: RegExp | undefined;
  readonly #targets: string[];
  readonly #starts: string[];

  /** `moved` names further folders, such as a virtual environment outside the checkout, each with its place in the tree. */
  constructor(repo: Repository, tree: string, moved: readonly { from: string; to: string }[] = []) {
    this.tree = tree;
    const checkouts = [repo.main?.path, repo.here?.path].flatMap((dir) => dir ?? []);
    const rules = [
      ...[tree, repo.commonDir].map((dir) => ({ from: dir, more: '', to: dir })),
      ...moved.map(({ from, to }) => ({ from, more: '', to: path.join(tree, to) })),
      ...repo.treesDirs.map((from) => ({ from, more: `(?:/${literal(STAGING_PREFIX)}\\w+)?/${NAME}+`, to: tree })),
      ...checkouts.map((from) => ({ from, more: '', to: tree })),
    ]
      .flatMap((rule) => [
        rule,
        { ...rule, from: `file://${encodeURI(rule.from)}`, to: `file://${encodeURI(rule.to)}` },
      ])
      .sort((a, b) => b.from.length - a.from.length);
    const choices = rules.map(({ from, more }) => `(${literal(from)}${more})`).join('|');
    this.#source = `(?<!${NAME})(?:${choices})(?!${NAME})`;
    this.#targets = rules.map(({ to }) => to);
    this.#starts = rules.map(({ from }) => from);
  }

  /** Every such path in a text. */
  text(text: string): string {
    // The pattern takes a millisecond to compile, and most texts name no such path.
    if (!this.#starts.some((start) => text.includes(start))) return text;
    this.#pattern ??= new RegExp(this.#source, 'gu');
    return text.replace(this.#pattern, (found, ...groups: unknown[]) => this.#targets[groups.indexOf(found)] ?? found);
  }

  /** What a link at `name` in the tree should say, if it says `target` in the folder `from`. */
  link(name: string, from: string, target: string): string {
    const mapped = this.text(path.resolve(from, target));
    return isInside(this.tree, mapped)
      ? path.relative(path.dirname(path.join(this.tree, name)), mapped) || '.'
      : mapped;
  }
}
