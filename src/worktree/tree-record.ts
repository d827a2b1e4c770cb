/** What we know of a tree that git does not. It is kept in the tree's registration, and so goes with it. */

import path from 'node:path';
import { randomHex, readJsonIfSound, writeAtomically } from '../base/files.js';
import { isUnder } from './patterns.js';

/** What we know of a tree that git does not. It lives in the registration, and goes with it. */
export interface TreeRecord {
  /** Tells it from an earlier or later tree of the same name. It stays through removal and restore. */
  id?: string;
  /** The first of its ports. */
  port?: number;
  /** The commit that its new branch started from. */
  base?: string;
  /** That commit came from the remote, or merges some that did, so no ref here needs to hold it. */
  borrowed?: boolean;
  /** What `.worktreeinclude` copied. These never enter git objects, even if the tree stops ignoring them. */
  included?: string[];
  installs?: InstallRecord[];
  /** Its folders that go on `PYTHONPATH`. */
  python_path?: string[];
  /** Its `COMPOSE_PROJECT_NAME`. */
  compose_project?: string;
  /** Its branch was there before it, and stays when it goes. */
  keeps_branch?: boolean;
  /** The ref that pins its lane's head. */
  pin?: string;
  /** `base` has moved since the tree was made, since trunk was brought into it. */
  is_synced?: boolean;
  /** Its name while it was a spare. A link of that name stands beside it. */
  former_name?: string;
  /** Where it was as another tool's worktree, until its adoption has ended. */
  adopting_from?: string;
  /** The pull request that it was made from. `remote` is a remote's name, or a fork's URL. */
  pull?: { number: number; url: string; base: string; remote: string; branch: string };
  /** Until a launch takes it. */
  spare?: SpareRecord;
}

/** The dependencies that a tree was given for one project. */
export interface InstallRecord {
  project: string;
  /** The project's key at the time. Empty while they are incomplete. */
  key: string;
  /** The topmost files and folders. */
  tops: string[];
  /** Those of them that came from elsewhere than the same place in the main checkout. */
  moved?: { from: string; to: string }[];
  snapshot?: string;
  /** The bytes that reflinks share. */
  cloned?: number;
}

/** How a spare stood when it was ready. */
export interface SpareRecord {
  /** The fingerprint of all its files. */
  files: string;
  /** The digest of its `SpareState`. */
  state: string;
  /** The commands that have run and need not run again. */
  setup: string[];
  /** A stamp of each name in the main checkout that `.worktreeinclude` matched. */
  included: Record<string, string>;
  branch_prefix?: string;
  /** It lacks dependencies, which the main checkout may have by now. */
  not_ready?: boolean;
  /** Nothing depends on its name, so a lane may give it another. */
  may_rename?: boolean;
}

export const newTreeId = (): string => randomHex(16);

const recordFile = (adminDir: string): string => path.join(adminDir, 'hermes.json');

export function readTreeRecord(adminDir: string): TreeRecord {
  return readJsonIfSound<TreeRecord>(recordFile(adminDir)) ?? {};
}

export function updateTreeRecord(adminDir: string, change: TreeRecord): void {
  writeAtomically(recordFile(adminDir), JSON.stringify({ version: 1, ...readTreeRecord(adminDir), ...change }));
}

/** Tells the new files that we never put into git: what `.worktreeinclude` copied, `.env` files, and anything under `more`. */
export function secretsIn(adminDir: string, more: readonly string[] = []): (file: string) => boolean {
  const included = new Set([...(readTreeRecord(adminDir).included ?? []), ...more]);
  return (file) => isUnder(included, file) || /(^|\/)\.env(\.local)?$/.test(file);
}
