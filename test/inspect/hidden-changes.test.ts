import { lstatSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { pruneTrees } from '../../src/index.ts';
import { dueTree, sh } from '../fixtures/repos/archives.ts';
import { age, commit, git } from '../fixtures/repos/git.ts';
import { expectRoundTrip } from '../fixtures/repos/state.ts';
import { write } from '../fixtures/scratch.ts';

const STRIP = "filter.strip.clean 'grep -v OUTPUT'";
const STRIPPED = { '.gitattributes': '*.nb filter=strip\n', 'book.nb': 'code\n' };

/** For a lie that a restored tree does not repeat, so that its status differs. */
async function expectArchived(repo, readme) {
  expect((await pruneTrees({ repo })).sweep).toMatchObject([{ action: 'archive-remove' }]);
  expect(git(repo, 'show', 'refs/hermes/archive/work:README.md')).toBe(readme);
}

describe('work that git status does not show is archived', () => {
  test.for([
    ['status.showUntrackedFiles=no', 'git config status.showUntrackedFiles no; echo new >notes'],
    ['an edited skip-worktree file', 'git update-index --skip-worktree README.md; echo edit >README.md'],
    ['an edited assume-unchanged file', 'git update-index --assume-unchanged README.md; echo edit >README.md'],
    ['a deleted assume-unchanged file', 'git update-index --assume-unchanged README.md; rm README.md'],
    [
      'a link in place of an assume-unchanged file',
      'git update-index --assume-unchanged README.md; ln -sf x README.md',
    ],
    ['core.ignoreStat', 'git config core.ignoreStat true; rm README.md; git checkout -q .; echo edit >README.md'],
    ['core.fileMode=false', 'git config core.fileMode false; chmod +x README.md; echo readme >README.md'],
    ['a rule in info/exclude', 'echo notes >>../../.git/info/exclude; echo new >notes'],
    ['a folder that ignores itself', "mkdir own; echo '*' >own/.gitignore; echo new >own/notes"],
    ['a lossy clean filter', `git config ${STRIP}; echo OUTPUT >>book.nb; git add book.nb`],
    [
      'a lossy clean filter in per-worktree config',
      `git config extensions.worktreeConfig true; git config --worktree ${STRIP}; echo OUTPUT >>book.nb; git add book.nb`,
    ],
  ])('%s', async ([, script]) => {
    const { repo, tree } = dueTree({ files: STRIPPED });
    sh(tree, script);
    expect(git(tree, '--no-optional-locks', 'status', '--porcelain')).toBe('');
    await expectRoundTrip(repo, tree, 'archive-remove');
  });

  test.runIf(process.platform === 'linux')('a second spelling of a name under core.ignoreCase', async () => {
    const { repo, tree } = dueTree();
    sh(tree, 'git config core.ignoreCase true; echo other >readme.md');
    expect(git(tree, 'status', '--porcelain')).toBe('');
    await expectRoundTrip(repo, tree, 'archive-remove');
  });

  test('an edit that the stat cache cannot see', async () => {
    const { repo, tree } = dueTree();
    const file = join(tree, 'README.md');
    const writeBackdated = (text) => {
      write(tree, { 'README.md': text });
      utimesSync(file, 1e9, 1e9);
      return Math.floor(lstatSync(file).ctimeMs / 1000);
    };
    // Git compares the time of an inode's change only to the second.
    for (let same = false; !same; ) {
      const second = writeBackdated('readme\n');
      git(tree, 'update-index', '--refresh');
      same = writeBackdated('README\n') === second;
    }
    await expectArchived(repo, 'README');
  });

  test('an edit that a file system monitor did not report', async () => {
    const { repo, tree } = dueTree();
    sh(tree, `git config core.fsmonitor 'printf "token\\0" #'; git status; git status; echo edit >README.md`);
    expect(git(tree, 'status', '--porcelain')).toBe('');
    await expectArchived(repo, 'edit');
  });
});

describe('what is no change does not keep a tree from going as clean', () => {
  test('flags, filters and conversions on untouched files', async () => {
    const attributes = '*.nb filter=strip\n*.bat eol=crlf\n*.id ident\n';
    const { repo, tree } = dueTree({
      files: { ...STRIPPED, '.gitattributes': attributes, 'run.bat': 'a\nb\n', 'a.id': '$Id$\n' },
    });
    sh(tree, `git config ${STRIP}; git update-index --skip-worktree run.bat; git update-index --assume-unchanged a.id`);
    await expectRoundTrip(repo, age(tree, 2), 'remove');
  });

  test.for([
    ['an empty folder', 'git update-index --skip-worktree README.md; rm README.md; mkdir README.md'],
    ['nothing', 'git update-index --skip-worktree README.md; rm README.md'],
  ])('%s in place of a skip-worktree file', async ([, script]) => {
    const { repo, tree } = dueTree();
    sh(tree, script);
    await expectRoundTrip(repo, tree, 'remove');
  });

  test('core.symlinks=false, where links are plain files', async () => {
    const { repo, tree } = dueTree({ before: 'ln -s README.md link; git add link; git config core.symlinks false' });
    expect(lstatSync(join(tree, 'link')).isFile()).toBe(true);
    await expectRoundTrip(repo, age(tree, 2), 'remove');
  });

  test('bytes that git normalises away still come back from the undo record', async () => {
    const { repo, tree } = dueTree({ files: { '.gitattributes': '* text=auto\n' } });
    commit(tree, { 'mixed.txt': 'a\r\nb\nc\r\n' });
    git(repo, 'merge', '-q', 'hermes/work');
    await expectRoundTrip(repo, tree, 'remove');
  });
});
