/** The title and the text of a lane's pull request. */
import { fenced, inline, wrapped } from '../base/markup.js';
import { count } from '../base/text.js';
import type { Drivers } from '../drivers/drivers.js';
import { saysMore } from '../forge/mentions.js';
import type { Repository } from '../git/repository.js';
import { readRecord } from '../lane/read-log.js';
import { hasPassedCheck, type LaneRecord } from '../lane/record.js';
import { subjectOf } from '../lifecycle/commit-work.js';

const [BEGIN, END] = ['<!-- hermes: begin -->', '<!-- hermes: end -->'];
const TEMPLATE = /^(\.(github|gitea|forgejo)\/|docs\/)?pull_request_template(\.md|\.txt)?$/i;
/** Together they keep the text under GitHub's 65,536 characters. */
const [TEMPLATE_CHARS, ACCOUNT_CHARS, MOST_FILES] = [20_000, 10_000, 40];

/** The issue's, else a commit's that somebody wrote, else the task if that reads as one, else a model's. */
export async function titleOf(drivers: Drivers, record: LaneRecord, from: string): Promise<string> {
  const { name, head = '', issues = [], answer } = record;
  const [closed, task] = [
    issues.filter(({ closes }) => closes),
    drivers.redact(record.spec?.prompt ?? record.task ?? '').trim(),
  ];
  if (closed.length === 1) return closed[0]?.title ?? name;
  const log = ['log', '--no-merges', '--first-parent', '--max-count=50', '--format=%s', head, `^${from}`, '--'];
  const first = (await drivers.workspace.repo.git.lines(log)).at(-1) ?? '';
  if (first && first !== subjectOf(task) && !/^(Follow up: |Run the lane |Work in )/.test(first))
    return subjectOf(first);
  const isTitle = !subjectOf(task).endsWith('…') && (saysMore(task) || closed.length === 0);
  const written = isTitle
    ? undefined
    : await drivers.writeTitle(record, [task, ...closed.map(({ title }) => title), answer].join('\n\n'));
  return subjectOf(written ?? task).replace(/\.$/, '') || name;
}

/** From where the lane began, so that its agent cannot write it. */
export async function templateAt({ git }: Repository, commit: string): Promise<string> {
  const names = await git.fields([
    'ls-tree',
    '-z',
    '--name-only',
    commit,
    '.',
    '.github/',
    '.gitea/',
    '.forgejo/',
    'docs/',
  ]);
  const [file] = names.filter((name) => TEMPLATE.test(name));
  const text = file ? await git.text(['cat-file', 'blob', `${commit}:${file}`]).catch(() => '') : '';
  // Gitea's may begin with settings.
  const clean = text
    .replace(/^\uFEFF/, '')
    .replaceAll('\r\n', '\n')
    .replace(/^---\n(\w+:[\s\S]*?\n)---\n/, '');
  return clean.slice(0, TEMPLATE_CHARS).toWellFormed().trim();
}

async function describeFiles({ git }: Repository, from: string, head: string): Promise<string> {
  const files = (await git.fields(['diff-tree', '-r', '-z', '--numstat', '--no-renames', from, head])).map((line) => {
    const [added, deleted, ...name] = line.split('\t');
    return `- ${inline(name.join('\t').slice(0, 200))}${added === '-' ? '' : ` (+${added} −${deleted})`}`;
  });
  const more = files.length > MOST_FILES ? [`- and ${count(files.length - MOST_FILES, 'more file')}`] : [];
  return [...files.slice(0, MOST_FILES), ...more].join('\n');
}

/** Our part of the text. A model's words are fenced, so that they can notify nobody and close no issue. */
export async function summaryOf(
  repo: Repository,
  record: LaneRecord,
  { from, stackedOn, account }: { from: string; stackedOn?: number; account?: string },
): Promise<string> {
  const { head = '', issues = [], check } = record;
  const needs: string[] = [];
  for (const name of record.needs) if ((await readRecord(repo, name))?.state !== 'landed') needs.push(name);
  const parts = [
    issues.map(({ number, closes }) => `${closes ? 'Closes' : 'See'} #${number}`).join('\n'),
    stackedOn
      ? `This builds on #${stackedOn}, which is to be merged first.`
      : needs.length > 0 && `It includes the work of these lanes: ${inline(needs.join(', '))}.`,
    '### What changed',
    account && `The agent's account:\n\n${fenced(wrapped(account.slice(0, ACCOUNT_CHARS).toWellFormed()))}`,
    await describeFiles(repo, from, head),
    '### Check',
    check && hasPassedCheck(record)
      ? `This check passed on ${head}:\n\n${fenced(check.command.slice(0, 2000))}`
      : 'No check was run.',
  ];
  return [BEGIN, ...parts.filter(Boolean), END].join('\n\n');
}

/** What a person has written around our part stays. If they have removed it, it stays away. */
export function withSummary(body: string, summary: string): string {
  const [begin, end] = [body.indexOf(BEGIN), body.lastIndexOf(END)];
  return begin < 0 || end < begin ? body : body.slice(0, begin) + summary + body.slice(end + END.length);
}
