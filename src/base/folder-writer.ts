import fs from 'node:fs';
import path from 'node:path';
import { lstatIfAny } from './files.js';

/** Places files under a checkout, from names that cannot be trusted: never above it, in `.git`, or through a link. */
export class FolderWriter {
  readonly #root: string;
  readonly #checked = new Set<string>(['.']);

  constructor(root: string) {
    this.#root = root;
  }

  /** Creates the folders above `name`, and returns its full path. */
  place(name: string): string {
    if (name.split('/').some((part) => /^(|\.|\.\.|\.git)$/i.test(part))) {
      throw new Error(`"${name}" is not a safe path inside a tree`);
    }
    if (!this.#checked.has(path.dirname(name))) this.folder(path.dirname(name));
    return path.join(this.#root, name);
  }

  folder(name: string): string {
    const dir = this.place(name);
    const stats = lstatIfAny(dir);
    if (!stats) fs.mkdirSync(dir);
    else if (!stats.isDirectory()) throw new Error(`"${name}" is not a folder, so nothing can be put in it`);
    this.#checked.add(name);
    return dir;
  }

  /** Opens a new file. One that is already there is an error, never overwritten. */
  file(name: string, mode: number): { write(chunk: Uint8Array): void; end(): void } {
    const fd = fs.openSync(this.place(name), 'wx', mode);
    return { write: (chunk) => fs.writeFileSync(fd, chunk), end: () => fs.closeSync(fd) };
  }

  /** Sets the mode of a file or folder that is there. */
  chmod(name: string, mode: number): void {
    const file = this.place(name);
    if (lstatIfAny(file)?.isSymbolicLink() === false) fs.chmodSync(file, mode);
  }
}
