/** The `wt` program of @nekocode/agent-worktree. */
import fs from 'node:fs';
import path from 'node:path';
import type { Lab, Timed } from './lab.js';

export function runPeer(lab: Lab, peer: string, cwd: string, args: readonly string[]): Promise<Timed> {
  // With this file fresh, it does not ask the registry for a newer version.
  fs.mkdirSync(path.join(lab.dir, '.agent-worktree'), { recursive: true });
  fs.writeFileSync(path.join(lab.dir, '.agent-worktree', 'last_update_check'), '');
  return lab.time(cwd, peer, args);
}

/** It lists only trees of its own making, so it gets one at the head of each branch. Returns their paths. */
export async function addPeerTrees(lab: Lab, peer: string, repo: string, branches: string[]): Promise<string[]> {
  for (const branch of branches) await runPeer(lab, peer, repo, ['new', `peer-${branch}`]);
  return branches.map((branch) => {
    const tree = lab.git(repo, ['for-each-ref', '--format=%(worktreepath)', `refs/heads/peer-${branch}`]);
    lab.git(tree, ['reset', '--quiet', '--hard', branch]);
    return tree;
  });
}
