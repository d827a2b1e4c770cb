/** The message for several commits that land as one. It keeps their trailers, and their convention for subjects. */
import type { StoredCommit } from '../git/commits.js';
import { subjectOf } from '../lifecycle/commit-work.js';

/** Such as `feat(cart): `, `docs: `, `[ui] ` or `ABC-12 `. */
const PREFIXED = /^(?!(fixup|squash|amend)! )([\w./-]+(\([^)]*\))?!?: |\[[^\]]+\] |[A-Z]+-\d+\b)/;

/** By Conventional Commits, these decide the next version, so the squash must not hide them behind a lesser one. */
const WEIGHTS = [/^\w+(\([^)]*\))?!: /, /^feat\b/, /^fix\b/, PREFIXED];

export function squashMessage(commits: readonly StoredCommit[], task: string | undefined, name: string): string {
  const [first] = commits;
  if (first?.message.trim() && commits.length === 1) return first.message;
  const subjects = commits
    .map(({ message }) => message.trim().split('\n', 1)[0] ?? '')
    .filter((subject) => PREFIXED.test(subject));
  const [conventional] = WEIGHTS.flatMap((weight) => subjects.filter((subject) => weight.test(subject)));
  const listed = commits.map(({ message, trailers }) => {
    const body =
      trailers.length > 0
        ? message.trim().replace(/\n\n(?![\s\S]*\n\n)[\s\S]*/, (last) =>
            last
              .split('\n')
              .filter((line) => !trailers.includes(line))
              .join('\n'),
          )
        : message;
    return `* ${body.trim().replaceAll('\n', '\n  ')}`;
  });
  const people = commits.map(({ author }) => `${author?.GIT_AUTHOR_NAME} <${author?.GIT_AUTHOR_EMAIL}>`);
  const others = people
    .filter((person, at) => commits[at]?.author && person !== people[0])
    .map((person) => `Co-authored-by: ${person}`);
  const trailers = [...new Set([...commits.flatMap((commit) => commit.trailers), ...others])];
  const subject = conventional ?? (subjectOf(task ?? first?.message ?? '') || name);
  return [subject, listed.join('\n'), trailers.join('\n')].filter(Boolean).join('\n\n');
}
