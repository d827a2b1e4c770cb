import { HermesError } from '../base/errors.js';
import { randomHex } from '../base/files.js';
import { HOUR_MS } from '../base/text.js';
import type { SweepSettings } from '../config/settings.js';
import { isBranchName } from '../git/refs.js';
import { DEFAULT_BRANCH_PREFIX, type Repository } from '../git/repository.js';

const MAX_NAME_BYTES = 100;
const AUTO_PREFIX = 'hermes-';

export function autoName(): string {
  return AUTO_PREFIX + randomHex(8);
}

export const isAutoName = (name: string): boolean => name.startsWith(AUTO_PREFIX);

/** The `branch_prefix` setting. One that ends in a letter or digit gets a slash. */
export function checkBranchPrefix(given = DEFAULT_BRANCH_PREFIX): string {
  const prefix = /[\p{L}\p{N}]$/u.test(given) ? `${given}/` : given;
  if (isBranchPrefix(prefix)) return prefix;
  throw new HermesError('config', `The branch_prefix "${given}" cannot begin the name of a branch.`, {
    hint: 'Use one such as agents/.',
  });
}

export const isBranchPrefix = (prefix: string): boolean => prefix !== '' && isBranchName(`${prefix}a`);

/** Whether a tree is on the branch that was made for it, under today's prefix or the default one. */
export function isOnOwnBranch(repo: Repository, { name, branch }: { name: string; branch: string | null }): boolean {
  return branch === repo.branchPrefix + name || branch === DEFAULT_BRANCH_PREFIX + name;
}

export function belongsToKanban(name: string): boolean {
  return /^t_[0-9a-f]+$/.test(name);
}

/** How long a tree must be idle before a sweep may take it. */
export function tierMs(name: string, { idleHours }: Pick<SweepSettings, 'idleHours'>): number {
  return (/^(hermes|subagent)-/.test(name) ? idleHours.auto : idleHours.named) * HOUR_MS;
}

export function checkName(name: string): void {
  const refuse = (rule: string): never => {
    throw new HermesError('usage', `"${name}" cannot name a tree: ${rule}. Nothing was created.`);
  };
  if (!/^[\p{L}\p{N}_][\p{L}\p{M}\p{N}_.+@-]*$/u.test(name)) {
    refuse('use letters, digits and _ . + @ -, starting with a letter or digit');
  }
  if (Buffer.byteLength(name) > MAX_NAME_BYTES) refuse(`the limit is ${MAX_NAME_BYTES} bytes`);
  if (!isBranchName(DEFAULT_BRANCH_PREFIX + name)) refuse('git allows no "..", and no "." or ".lock" at the end');
  if (belongsToKanban(name)) refuse('names like t_<hex> belong to Hermes Agent');
}

/** Any text as a name that is valid for a tree and as one part of a ref. A valid name stays as it is. */
export function safeName(text: string): string {
  let name = text.replace(/[^\p{L}\p{M}\p{N}_.+@-]+|\.{2,}/gu, '-').replace(/^[^\p{L}\p{N}_]+/u, '');
  while (Buffer.byteLength(name) > MAX_NAME_BYTES) name = [...name].slice(0, -1).join('');
  return name.replace(/(\.lock|\.)+$/, '') || 'tree';
}
