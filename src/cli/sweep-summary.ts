import { count, MB, size } from '../base/text.js';
import type { SweepRound } from '../cron/sweeps.js';

export function summarizeSweep({ repos, freed_mb }: SweepRound): string {
  const total = (key: 'removed' | 'archived'): number => repos.reduce((sum, repo) => sum + repo[key], 0);
  const removed = `removed ${count(total('removed'), 'tree')} (${total('archived')} archived), freeing ${size(freed_mb * MB)}`;
  return `${count(repos.length, 'repository', 'repositories')}; ${total('removed') > 0 ? removed : 'nothing was due'}`;
}

export function sweepErrors({ repos }: SweepRound): string[] {
  return repos.flatMap(({ repo, errors }) =>
    errors.map((error) => (error.includes(repo) ? error : `${repo}: ${error}`)),
  );
}
