/** The files of an install, sorted into those that trees can share and those that each needs for itself. */
import fs from 'node:fs';
import path from 'node:path';
import { setImmediate as breathe } from 'node:timers/promises';
import { realPath } from '../../base/files.js';
import { MB } from '../../base/text.js';
import type { Part } from './project.js';

export interface InstallFile {
  /** From the top of the tree. */
  name: string;
  from: string;
  kind: 'folder' | 'link' | 'own' | 'shared';
  size: number;
  mode: number;
  mtimeMs: number;
}

export type Stamp = Pick<fs.Stats, 'ino' | 'size' | 'mode' | 'mtimeMs'>;

export interface InstallReading {
  files: readonly InstallFile[];
  /** The folder of the snapshot that has its shared files. */
  snapshot: string | undefined;
  /** In a run: how each of the snapshot's files looked once it had been verified, by its name in a tree. */
  stamps?: ReadonlyMap<string, Stamp | undefined>;
  /** When it began, by `performance.now()`. */
  began: number;
}

/** Caches, which may hold the main checkout's code in a compiled form, and repositories, which would keep a tree from the sweep. */
const LEFT_OUT = /\/(__pycache__|\.git|node_modules\/\.(cache|tmp|vite|vite-temp|vitest))$/;

/** What package managers rewrite in place, or write paths into. */
const OWN = new RegExp(
  [
    String.raw`(^|/)node_modules/([^/]+|\.bin/[^/]+|\.pnpm/[^/]+|\.prisma/.+)$`,
    String.raw`(^|/)(\.pnp\.[^/]+|\.yarn/install-state\.gz)$`,
    String.raw`/site-packages/([^/]+\.(pth|egg-link)|_[^/]*editable[^/]*\.py|[^/]+\.dist-info/(direct_url|uv_cache)\.json)$`,
  ].join('|'),
);

/** The settings and scripts at the top of a virtual environment. Its large programs hold no paths. */
const OWN_IN_VENV = /^\/(bin\/)?[^/]+$/;

/** Parents first. It asks for sizes and times only if `withStats`. */
export async function listInstall(parts: readonly Part[], withStats = true): Promise<InstallFile[]> {
  const files: InstallFile[] = [];
  for (const part of parts) {
    // An install may be behind a link. A link inside one stays a link.
    const top = /(^|\/)node_modules\//.test(part.to) ? part.from : realPath(part.from);
    const isVenv = fs.existsSync(path.join(top, 'pyvenv.cfg'));
    const pending: [string, Pick<fs.Dirent, 'isDirectory' | 'isFile' | 'isSymbolicLink'>][] = [['', fs.lstatSync(top)]];
    for (let next = pending.pop(); next; next = pending.pop()) {
      const [below, type] = next;
      const [name, from] = [part.to + below, top + below];
      if (LEFT_OUT.test(`/${name}`) || !(type.isDirectory() || type.isFile() || type.isSymbolicLink())) continue;
      const mayBeOwn = type.isFile() && isVenv && OWN_IN_VENV.test(below);
      const {
        size = 0,
        mode = 0,
        mtimeMs = 0,
      } = !type.isSymbolicLink() && (withStats || mayBeOwn) ? fs.lstatSync(from) : {};
      const isOwn = mayBeOwn ? size < MB : OWN.test(name);
      const kind = type.isDirectory() ? 'folder' : type.isSymbolicLink() ? 'link' : isOwn ? 'own' : 'shared';
      if (files.push({ name, from, kind, size, mode: mode & 0o777, mtimeMs }) % 5000 === 0) await breathe();
      if (kind === 'folder')
        for (const entry of fs.readdirSync(from, { withFileTypes: true }))
          pending.push([`${below}/${entry.name}`, entry]);
    }
  }
  return files;
}
