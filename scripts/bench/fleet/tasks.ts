/** The fleet's tasks: a project's changes, with the trouble that is staged on top of them. */
import fs from 'node:fs';
import path from 'node:path';
import type { Lab } from '../lab.js';

export interface Project {
  /** A checkout of `main`, with its dependencies installed. */
  repo: string;
  /** A shell command. */
  tests: string;
  /** Each applies to `main`. */
  changes: { subject: string; patch: string }[];
}

export interface Task {
  name: string;
  subject: string;
  patch: string;
  /** Does the task, also in a tree where some of it has been done. */
  command: string;
  /** What its agent runs when a check fails. */
  mend: string;
  /** Its agent neither resolves a conflict nor mends a check. */
  givesUp: boolean;
}

export const CHECK = 'sh fleet/check.sh';

/** Each is for two tasks in a row, which therefore work at the same time. */
const TROUBLE = [
  { kind: 'conflict', givesUp: false },
  { kind: 'combination', givesUp: false },
  { kind: 'conflict', givesUp: true },
  { kind: 'combination', givesUp: true },
  { kind: 'conflict', givesUp: false },
] as const;

/** The check asks the model's server whether to be flaky, since it can keep nothing from one run to the next. */
const checkScript = (tests: string): string => `set -e
[ -z "$FLEET_URL" ] || curl --silent --fail --noproxy '*' "$FLEET_URL/steady/$(git rev-parse 'HEAD^{tree}')"
for use in fleet/use-*.sh; do [ ! -e "$use" ] || sh "$use"; done
${tests}
`;

/** Commits the check and the files that the trouble needs, and gives the tasks. */
export function stageTasks(lab: Lab, { repo, tests, changes }: Project): Task[] {
  const files: Record<string, string> = { 'check.sh': checkScript(tests) };
  const tasks = changes.map(({ subject, patch }, at): Task => {
    const name = `task-${at + 1}`;
    const command = `mkdir -p fleet/done; patch=$(mktemp); cat >"$patch" <<'END_OF_PATCH'\n${patch}\nEND_OF_PATCH
[ -e fleet/done/${name} ] || git apply --reverse --check "$patch" || git apply --whitespace=nowarn --3way "$patch" || git checkout --theirs .
rm "$patch"; git add --all; echo ${name} >fleet/done/${name}\n`;
    return { name, subject, patch, command, mend: 'true', givesUp: false };
  });
  for (const [n, { kind, givesUp }] of TROUBLE.entries()) {
    const first = Math.floor(((n + 0.25) * tasks.length) / TROUBLE.length);
    const pair = tasks.slice(first, first + 2);
    const rename = `perl -pi -e s/old_name/new_name/ fleet/*-${n}.sh`;
    const use = `echo '. ./fleet/unit-${n}.sh; old_name' >fleet/use-${n}.sh`;
    files[kind === 'conflict' ? `notes-${n}.md` : `unit-${n}.sh`] =
      kind === 'conflict' ? '# Notes\n' : 'old_name() { :; }\n';
    for (const [at, task] of pair.entries()) {
      const note = `grep -qx ${task.name} fleet/notes-${n}.md || echo ${task.name} >>fleet/notes-${n}.md`;
      task.command += kind === 'conflict' ? note : at === 0 ? rename : use;
      Object.assign(
        task,
        { givesUp },
        kind === 'combination' && { mend: `! grep -q new_name fleet/unit-${n}.sh || ${rename}` },
      );
    }
  }
  fs.mkdirSync(path.join(repo, 'fleet'));
  for (const [name, text] of Object.entries(files)) fs.writeFileSync(path.join(repo, 'fleet', name), text);
  lab.git(repo, ['add', 'fleet']);
  lab.git(repo, ['commit', '--quiet', '--message=Add the check']);
  return tasks;
}
