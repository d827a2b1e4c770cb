import { expect, test } from 'vitest';
import { judge } from '../../src/sweep/judge.ts';

const HOUR = 3_600_000;
const NOW = 1000 * HOUR;
const clean = { obstacles: [], changed: 0, untracked: [], precious: [] };
const dirty = { work: { ...clean, changed: 1 } };
const unmerged = { merge: { state: 'unmerged', commits: 2 } };
const pushed = { ...unmerged, pushed: { state: 'pushed', remote: 'origin' } };
const rebasing = {
  work: { ...clean, obstacles: [{ code: 'keep-in-progress', reason: 'a rebase', discardable: true }] },
};

function verdict({ idle = 100, ...facts }, rules = {}) {
  const known = { name: 'work', folder: 'linked', lock: { state: 'none' }, user: null, walked: true, work: clean };
  return judge(
    { ...known, merge: { state: 'ancestor' }, pushed: { state: 'absent' }, lastChange: NOW - idle * HOUR, ...facts },
    { occasion: 'sweep', now: NOW, idleHours: { auto: 24, named: 72 }, archiveDirty: true, ...rules },
  );
}

const live = { lock: { state: 'live', pid: 1, reason: '' } };
const used = { user: { pid: 1, command: 'vim' } };
const prune = { occasion: 'prune' };
const exit = { occasion: 'exit' };

test.each([
  ['skip-kanban', { name: 't_0a1b', ...live }, {}],
  ['skip-live-lock', { ...live, ...used }, {}],
  ['skip-live-lock', { lock: { state: 'foreign', reason: '' } }, { occasion: 'discard' }],
  ['skip-not-worktree', { folder: 'foreign' }, {}],
  ['skip-live-process', { ...used, idle: 0 }, {}],
  ['skip-live-process', used, { occasion: 'discard' }],
  ['remove', { lock: { state: 'stale', reason: '' } }, {}],
  ['keep-unverified', { doubt: 'git failed' }, { occasion: 'discard' }],
  ['skip-young', { ...rebasing, idle: 71 }, prune],
  ['keep-in-progress', rebasing, { occasion: 'remove' }],
  ['remove', rebasing, { occasion: 'discard' }],
  ['skip-young', { idle: 71.9 }, {}],
  ['remove', { idle: 72 }, {}],
  ['skip-young', { name: 'hermes-0123abcd', idle: 23.9 }, {}],
  ['remove', { name: 'subagent-1', idle: 24 }, {}],
  ['skip-young', { idle: 0.9 }, prune],
  ['remove', { idle: 1 }, prune],
  ['remove-keep-branch', { ...pushed, idle: 1 }, prune],
  ['skip-young', { ...dirty, idle: 71 }, prune],
  ['skip-young', { ...unmerged, idle: 71 }, prune],
  ['remove', { idle: 0.5 }, { ...prune, idleHours: { auto: 0.5, named: 0.5 } }],
  ['skip-young', { idle: 100 }, { ...prune, olderThanMs: 101 * HOUR }],
  ['skip-young', { ...dirty, idle: 2 }, { ...prune, olderThanMs: 1 }],
  ['archive-remove', { ...dirty, idle: 1, overBudget: true }, {}],
  ['skip-young', { idle: 0.9, overBudget: true }, {}],
  ['skip-young', { idle: 5, overBudget: true }, { ...prune, olderThanMs: 6 * HOUR }],
  ['archive-remove', { ...dirty, ...pushed }, {}],
  ['archive-remove', { work: { ...clean, untracked: ['a'] } }, {}],
  ['archive-remove', { work: { ...clean, precious: ['.env'] } }, {}],
  ['archive-remove', unmerged, {}],
  ['keep-dirty', dirty, { archiveDirty: false }],
  ['keep-unpushed', unmerged, { archiveDirty: false }],
  ['archive-remove', dirty, { occasion: 'remove', archiveDirty: false }],
  ['keep-unverified', { merge: { state: 'unknown', cause: 'git failed' } }, {}],
  ['keep-unverified', { merge: { state: 'no-trunk' }, noCommits: true }, {}],
  ['keep-unverified', { ...unmerged, pushed: { state: 'unreachable', cause: 'timeout' } }, {}],
  ['archive-remove', { merge: { state: 'no-trunk' } }, { occasion: 'remove' }],
  ['remove', { idle: 0, merge: { state: 'no-trunk' }, noCommits: true }, exit],
  ['remove-keep-branch', { ...pushed, idle: 0 }, exit],
  ['keep-dirty', dirty, exit],
  ['keep-unpushed', unmerged, exit],
])('%s: %j %j', (code, facts, rules) => {
  expect(verdict(facts, rules).code).toBe(code);
  expect(verdict(facts, { ...rules, forecast: true }).code).toBe(code);
});

test('costly facts are asked for only when the verdict turns on them', () => {
  const nothing = { walked: undefined, work: undefined, merge: undefined, pushed: undefined };
  expect(verdict({ ...nothing, idle: 1 }).code).toBe('skip-young');
  expect(verdict(nothing)).toEqual({ need: 'walk' });
  expect(verdict({ ...nothing, user: undefined })).toEqual({ need: 'user' });
  expect(verdict({ ...unmerged, ...dirty, pushed: undefined }).code).toBe('archive-remove');
  expect(verdict({ ...unmerged, pushed: undefined })).toEqual({ need: 'pushed' });
});

test('a forecast gives the time at which the tree becomes due', () => {
  expect(verdict({ idle: 0 }, { ...prune, forecast: true }).dueAt).toBe(NOW + HOUR);
  expect(verdict({ ...dirty, idle: 2 }, { ...prune, forecast: true }).dueAt).toBe(NOW + 70 * HOUR);
});
