// A small version of the benchmark's row `fleet`.
import { expect, test } from 'vitest';
import { audit, sizeMb } from '../../scripts/bench/fleet/audit.ts';
import { runWithHermes } from '../../scripts/bench/fleet/run.ts';
import { stageTasks } from '../../scripts/bench/fleet/tasks.ts';
import { Lab } from '../../scripts/bench/lab.ts';
import { bin } from '../fixtures/cli.ts';
import { isLinux } from '../fixtures/faults/abilities.ts';
import { git } from '../fixtures/repos/git.ts';
import { scratch, write } from '../fixtures/scratch.ts';

test.runIf(isLinux)(
  'a run that is killed twice lands all that can land, keeps the rest, and leaves nothing',
  { timeout: 300_000 },
  async () => {
    const lab = new Lab(scratch());
    const repo = write(`${lab.dir}/repo`, {
      '.gitignore': 'node_modules\n',
      'package.json': '{"dependencies": {"answer": "1.0.0"}}',
      'node_modules/answer/package.json': '{"name": "answer", "version": "1.0.0"}',
      'node_modules/answer/test.sh': 'exit 0\n',
    });
    for (const args of [['init'], ['add', '.'], ['commit', '--message=Start']]) git(repo, ...args);
    const changes = Array.from({ length: 20 }, (_, n) => ({
      subject: `Add part ${n}`,
      patch: `diff --git a/${n}.txt b/${n}.txt\nnew file mode 100644\n--- /dev/null\n+++ b/${n}.txt\n@@ -0,0 +1 @@\n+part ${n}\n`,
    }));
    const tasks = stageTasks(lab, { repo, changes, tests: 'sh node_modules/answer/test.sh' });
    const fleet = { lab, repo, tasks, bin, jobs: 5, replyMs: 100 };
    const [before, { report, kills, counts }] = [sizeMb(fleet), await runWithHermes(fleet)];
    expect([kills, counts.limited > 0, counts.flaky > 0]).toEqual([2, true, true]);
    // Two pairs have agents that give up. One of a pair is set aside, unless it began after the other had landed.
    expect((await audit(fleet, report, before)).setAside).toBeOneOf([0, 1, 2]);
  },
);
