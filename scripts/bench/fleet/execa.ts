/** sindresorhus/execa as it was in May 2024, and the changes that came next. */
import fs from 'node:fs';
import path from 'node:path';
import { execa } from 'execa';
import { expectCount, type Lab } from '../lab.js';
import type { Project } from './tasks.js';

const [BASE, DAY_AFTER] = ['f8d4e08e5c9ad99fc6fdbfeb5d0fc9269b4073d0', '2024-05-02'];
const TESTS = 'node_modules/.bin/ava test/methods/command.js test/return/output.js';
/** A task is one argument of a shell. */
const MOST_PATCH_CHARS = 100_000;

/** A commit that builds on a later state than the base gives only those of its files that apply, and may so fail the tests. */
function patchOf(lab: Lab, repo: string, commit: string): string {
  const diff = lab.git(repo, ['diff', '--binary', '--no-renames', `${commit}^`, commit, '--', ':!package.json']);
  const applies = (patch: string): boolean => {
    try {
      return lab.git(repo, ['apply', '--check', '--whitespace=nowarn'], patch) === '';
    } catch {
      return false;
    }
  };
  // The end of a patch has been trimmed.
  const whole = `${diff}\n`;
  if (applies(whole)) return whole;
  return whole
    .split(/^(?=diff --git )/m)
    .filter(applies)
    .join('');
}

export async function execaProject(lab: Lab, mirror: string, amount: number): Promise<Project> {
  const repo = path.join(lab.dir, 'project');
  lab.git(lab.dir, ['clone', '--quiet', '--no-local', '--single-branch', '--no-tags', mirror, repo]);
  const log = lab.git(repo, ['log', '--first-parent', '--reverse', '--format=%H %s', `${BASE}..HEAD`]).split('\n');
  lab.git(repo, ['checkout', '--quiet', '-B', 'main', BASE]);
  lab.git(repo, ['remote', 'remove', 'origin']);
  const changes = log
    .map((line) => ({
      subject: line.slice(41).replace(/ \(#\d+\)$/, ''),
      patch: patchOf(lab, repo, line.slice(0, 40)),
    }))
    .filter(({ patch }) => patch !== '' && patch.length < MOST_PATCH_CHARS)
    .slice(0, amount);
  expectCount('changes', changes.length, amount);
  // With the user's own environment, which names their registry.
  await execa('npm', ['install', '--ignore-scripts', '--no-audit', '--no-fund', '--before', DAY_AFTER], { cwd: repo });
  if (!fs.existsSync(path.join(repo, 'node_modules/ava'))) throw new Error('npm installed no ava.');
  return { repo, tests: TESTS, changes };
}
