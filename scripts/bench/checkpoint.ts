/** What the checkpoint before a turn costs. It is timed inside this process, as it runs inside a lane's. */
import fs from 'node:fs';
import path from 'node:path';
import { checkpointTurn, findCheckpoint } from '../../src/checkpoint/turns.js';
import { openWorkspace } from '../../src/worktree/workspace.js';
import { expectCount } from './lab.js';
import { numbered, refresh, synthetic } from './repos.js';
import type { Round, Row, Setting } from './rows.js';

async function checkpointing({ lab }: Setting, edits: number): Promise<() => Promise<Round>> {
  const { repo } = synthetic(lab, 'repo', { files: 50_000 });
  await refresh(lab, [repo]);
  const [workspace, adminDir] = [await openWorkspace({ repo, home: lab.home }), path.join(repo, '.git')];
  let round = 0;
  return async () => {
    round += 1;
    const files = numbered('packages/p0/new', edits);
    for (const file of files) fs.writeFileSync(path.join(repo, file), `${file} ${round}`);
    // Half of them are staged, so that the index has to be stored too.
    if (edits > 0) lab.git(repo, ['add', ...files.slice(edits / 2)]);
    const baseline = (await lab.time(repo, 'git', ['status', '--porcelain'])).seconds;
    const began = performance.now();
    await checkpointTurn(workspace, { path: repo, adminDir });
    const ours = (performance.now() - began) / 1000;
    const { head, files: tree } = findCheckpoint('repo', adminDir, round).found;
    expectCount(
      'captured files',
      lab.git(repo, ['diff', '--name-only', head, tree]).split('\n').filter(Boolean).length,
      edits,
    );
    return { baseline, ours };
  };
}

export const CHECKPOINT_ROWS: Row[] = [
  {
    id: 'checkpoint',
    work: 'A checkpoint of 50,000 files that are all committed',
    baseline: '`git status`',
    target: 3,
    repeat: 5,
    prepare: (setting) => checkpointing(setting, 0),
  },
  {
    id: 'checkpoint-edits',
    work: 'The same, with 10 staged files and 10 untracked ones',
    baseline: 'the same',
    target: 3,
    repeat: 5,
    prepare: (setting) => checkpointing(setting, 20),
  },
];
