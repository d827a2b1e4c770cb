import { expect, test } from 'vitest';
import { openRepository } from '../../src/git/repository.ts';
import { templateAt, withSummary } from '../../src/publish/describe.ts';
import { replyFrom } from '../../src/pull-requests/messages.ts';
import { makeRepo } from '../fixtures/repos/git.ts';

test.each([
  ['.github/pull_request_template.md', '## Why\n'],
  ['docs/PULL_REQUEST_TEMPLATE.md', '\uFEFF\r\n## Why\r\n\r\n'],
  ['.gitea/pull_request_template.md', '---\nname: Usual\n---\n## Why'],
])('the template is found at %s', async (name, text) => {
  expect(await templateAt(await openRepository(makeRepo({ files: { [name]: text } })), 'HEAD')).toBe('## Why');
});

test('what a person wrote around our summary stays, and one that they removed stays away', () => {
  const ours = (text) => `<!-- hermes: begin -->${text}<!-- hermes: end -->`;
  expect(withSummary(`Above\n${ours('old')}\n- [x] Tests`, ours('$& new'))).toBe(
    `Above\n${ours('$& new')}\n- [x] Tests`,
  );
  expect(withSummary('All mine', ours('new'))).toBe('All mine');
});

test("each thread gets its part of the agent's answer, as text that notifies nobody", () => {
  const answer = 'I looked.\n**[1]** Done, @owner.\n- [2]: No:\n```\ncode\n```';
  expect([replyFrom(answer, 0, 'abc'), replyFrom(answer, 1, undefined)]).toEqual([
    'Pushed abc. The agent says:\n\n```text\nDone, @owner.\n```',
    'Nothing was changed. The agent says:\n\n````text\nNo:\n```\ncode\n```\n````',
  ]);
  expect(replyFrom('No numbers.', 2, 'abc')).toContain('No numbers.');
});
