import { existsSync, readdirSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { pruneTrees, restoreTree } from '../../src/index.ts';
import { dueTree, hasLfs, hasReftable, objectsHold, sh } from '../fixtures/repos/archives.ts';
import { adminDir, collectGarbage, git } from '../fixtures/repos/git.ts';
import { expectRoundTrip, filesIn, stateOf } from '../fixtures/repos/state.ts';
import { read, write } from '../fixtures/scratch.ts';

const EVERY_CHANGE = `
  echo one >gone; echo two >unlisted; git add .; git commit -qm Work
  echo staged >README.md; echo new >added; git add .; echo unstaged >README.md
  rm gone added; git rm -q --cached unlisted; git mv src/app.txt src/moved.txt
  echo run >run.sh; chmod +x run.sh; : >empty; echo KEY=1 >.env
  ln -s "$PWD/README.md" absolute; ln -s nowhere dangling; ln -s ../.. up.db`;

describe('a tree comes back exactly', () => {
  test.for([
    ['staged, unstaged, deleted and untracked changes, an executable and links', EVERY_CHANGE],
    ['a staged change that the file has undone', 'echo staged >README.md; git add .; echo readme >README.md'],
    [
      'intent-to-add',
      `echo a >'a*'; echo b >ab; echo c >c; chmod +x c; ln -s c d; echo e >e; : >f
       git --literal-pathspecs add -N 'a*' c d e; git add f; rm e`,
    ],
    ['a split index', `git config core.splitIndex true; git update-index --split-index; ${EVERY_CHANGE}`],
    [
      'index version 4 and an untracked cache',
      `git config feature.manyFiles true; git update-index --index-version 4; ${EVERY_CHANGE}`,
    ],
    ['no index at all', 'rm "$(git rev-parse --git-path index)"'],
    ['a file and a folder swapped', 'rm -r README.md src; mkdir README.md; echo a >README.md/a; echo b >src'],
    ['a swap that is staged and then undone', 'rm -r src; echo b >src; git add -A; rm src; mkdir src; echo a >src/a'],
    ['a link in place of a folder', 'mv src real; ln -s real src'],
    ['an ignored file in place of a folder', 'mkdir a.db; echo a >a.db/a; git add -f a.db; rm -r a.db; echo b >a.db'],
    ['empty and read-only folders', 'mkdir -p a/b/c ro/in; echo a >ro/in/a; echo b >ro/b.db; chmod 555 ro/in ro a/b'],
    [
      'unusual modes',
      'echo a | tee a b c .env; chmod 600 a README.md; chmod 4751 b; chmod 444 c; chmod 400 .env; chmod 2770 src',
    ],
    ['hard links', 'echo a >a; ln a b; ln a a.db; ln a b.db; ln README.md c'],
    [
      'names that only Windows or macOS would refuse',
      "echo a | tee 'git~1' '.git.' 'a:b' 'back\\slash' NUL; git -c core.protectNTFS=false add git~1",
    ],
  ])('%s', async ([, script]) => {
    const { repo, tree } = dueTree();
    sh(tree, script);
    await expectRoundTrip(repo, tree, 'archive-remove');
  });

  test('odd and long names, staged, untracked and ignored', async () => {
    const { repo, tree } = dueTree();
    const long = `${'é'.repeat(120)}/${'長'.repeat(80)}/${'x'.repeat(200)}`;
    const names = [
      'a b',
      ' a ',
      'café',
      'a\nb',
      'a\rb',
      'a\tb',
      '-rf',
      '@file',
      '"a"',
      ':(top)a',
      '[a]',
      '...',
      '\ufffd',
      long,
    ];
    const files = (suffix) => Object.fromEntries(names.map((name) => [name + suffix, name + suffix]));
    write(tree, files('.staged'));
    git(tree, 'add', '-A');
    write(tree, { ...files(''), ...files('.db') });
    symlinkSync(`/${long}\n`, join(tree, 'link.db'));
    await expectRoundTrip(repo, tree, 'archive-remove');
  });

  test('hundreds of ignored files with long names that are not ASCII', async () => {
    const { repo, tree } = dueTree();
    const folder = `${'長'.repeat(80)}/${'名'.repeat(80)}/${'前'.repeat(40)}`;
    write(tree, Object.fromEntries(Array.from({ length: 300 }, (_, at) => [`${folder}/${at}.db`, 'x'.repeat(at * 7)])));
    await expectRoundTrip(repo, tree, 'archive-remove');
  });

  test('but for a FIFO, which holds nothing and blocks nothing', async () => {
    const { repo, tree } = dueTree();
    sh(tree, 'mkfifo pipe pipe.db; echo new >notes');
    await expectRoundTrip(repo, tree, 'archive-remove');
  });

  test('under another umask', async ({ onTestFinished }) => {
    const { repo, tree } = dueTree();
    sh(tree, EVERY_CHANGE);
    await expectRoundTrip(repo, tree, 'archive-remove', () => {
      const umask = process.umask(0o077);
      onTestFinished(() => process.umask(umask));
    });
  });

  test('per-worktree config, which stays out of git objects', async () => {
    const { repo, tree } = dueTree();
    sh(tree, 'git config extensions.worktreeConfig true; git config --worktree http.extraHeader hunter2');
    await expectRoundTrip(repo, tree, 'remove');
    expect(git(tree, 'config', 'http.extraHeader')).toBe('hunter2');
    expect(objectsHold(repo, 'hunter2')).toBe(false);
  });

  test('with no git identity, and signing turned on', async () => {
    const { repo, tree } = dueTree();
    sh(tree, EVERY_CHANGE);
    write(process.env.HOME, { '.gitconfig': '[user]\nuseConfigOnly\n[commit]\ngpgsign\n[gpg]\nprogram = false\n' });
    await expectRoundTrip(repo, tree, 'archive-remove');
  });

  test.for(['--object-format=sha256', '--ref-format=reftable'])(
    'in a repository made with %s',
    async (flag, { skip }) => {
      skip(flag.includes('reftable') && !hasReftable);
      const { repo, tree } = dueTree({ init: [flag] });
      sh(tree, `${EVERY_CHANGE}; git add -N run.sh`);
      await expectRoundTrip(repo, tree, 'archive-remove');
      git(repo, 'fsck', '--strict');
    },
  );
});

describe('conversions', () => {
  test.for([
    ['text=auto', '* text=auto', 'git config core.safecrlf false'],
    ['core.autocrlf', '', 'git config core.autocrlf true'],
    ['eol and ident', '*.txt eol=crlf ident', 'true'],
  ])('the same bytes come back under %s', async ([, attributes, before]) => {
    const { repo, tree } = dueTree({ files: { '.gitattributes': attributes, 'id.txt': '$Id$\n' }, before });
    write(tree, { 'staged.txt': 'a\r\nb\n$Id: mine $\n' });
    sh(tree, 'git add staged.txt; git config core.safecrlf true');
    write(tree, { 'README.md': 'a\r\nb\nc\r', 'new.txt': 'a\nb\r\n' });
    await expectRoundTrip(repo, tree, 'archive-remove');
  });

  test('the same bytes come back under working-tree-encoding', async () => {
    const utf16 = (text) => Buffer.from(text, 'utf16le');
    const attributes = '*.rc working-tree-encoding=UTF-16LE\n';
    const { repo, tree } = dueTree({
      files: { '.gitattributes': attributes, 'a.rc': utf16('é\n'), 'b.rc': utf16('b\n') },
    });
    write(tree, { 'b.rc': utf16('changed\n'), 'invalid.rc': 'odd' });
    await expectRoundTrip(repo, tree, 'archive-remove');
  });
});

describe('filters', () => {
  const encrypted = () =>
    dueTree({
      before: `for step in clean smudge; do git config filter.crypt.$step 'tr a-z n-za-m'; done
        git config filter.crypt.required true; echo '*.key filter=crypt' >.gitattributes
        for name in same edited staged; do echo plaintext $name >$name.key; done`,
    });

  test.for([
    ['changed or not', 'echo plaintext | tee -a edited.key staged.key new.key; git add staged.key'],
    ['whose rule was edited out', 'echo plaintext >>edited.key; : >.gitattributes'],
  ])('no plaintext of encrypted files enters a git object, %s', async ([, script]) => {
    const { repo, tree } = encrypted();
    sh(tree, script);
    await expectRoundTrip(repo, tree, 'archive-remove');
    expect(objectsHold(repo, 'plaintext')).toBe(false);
  });

  test('a filter that fails at restore gives the stored form, and says so', async () => {
    const { repo } = encrypted();
    await pruneTrees({ repo });
    git(repo, 'config', 'filter.crypt.smudge', 'false');
    const { path, missing, notes } = await restoreTree('work', { repo });
    expect(missing).toEqual(['edited.key', 'same.key', 'staged.key']);
    expect(notes.join()).toContain('A filter failed');
    expect(read(path, 'same.key')).toBe('cynvagrkg fnzr\n');
  });

  test('a tree whose folder was deleted comes back as a checkout of its index', async () => {
    const { repo, tree } = encrypted();
    sh(tree, 'echo plaintext >>staged.key; git add .; git update-index --skip-worktree README.md; rm README.md');
    const before = stateOf(tree);
    rmSync(tree, { recursive: true });
    expect((await pruneTrees({ repo })).sweep).toMatchObject([{ action: 'archive-remove' }]);
    collectGarbage(repo);
    await restoreTree('work', { repo });
    expect(stateOf(tree)).toEqual(before);
  });

  test.runIf(hasLfs)('LFS content stays out of git, and comes back even after `git lfs prune`', async () => {
    const { repo, tree } = dueTree({
      before: `git lfs install --local; git lfs track '*.bin'; for name in same edited; do echo payload $name >$name.bin; done`,
    });
    sh(tree, 'for name in edited staged new; do echo payload $name >>$name.bin; done; git add staged.bin');
    // How soon git-lfs drops content that no branch holds depends on its version and settings.
    const prune = `git lfs prune; for file in $(grep -rl 'payload staged' .git/lfs/objects); do rm -f $file; done`;
    await expectRoundTrip(repo, tree, 'archive-remove', () => sh(repo, prune));
    expect(objectsHold(repo, 'payload')).toBe(false);
  });

  test('what .worktreeinclude copied stays out of git objects even when it is no longer ignored', async () => {
    const { repo, tree } = dueTree();
    write(adminDir(tree), { 'hermes.json': JSON.stringify({ version: 1, included: ['.env'] }) });
    write(tree, { '.gitignore': '', '.env': 'KEY=hunter2' });
    await expectRoundTrip(repo, tree, 'archive-remove');
    expect(objectsHold(repo, 'hunter2')).toBe(false);
  });
});

describe('sparse checkouts', () => {
  const files = { 'far/a.txt': 'a\n', 'far/deep/b.txt': 'b\n' };

  test.for(['--cone src', '--cone --sparse-index src', '--no-cone /src/'])(
    '%s stays sparse, with nothing deleted',
    async (how) => {
      const { repo, tree } = dueTree({ files });
      sh(tree, `git sparse-checkout set ${how}; echo edit >>src/app.txt; echo new >src/new; git add src/new`);
      const settings = () => sh(tree, 'git sparse-checkout list; git ls-files --sparse');
      const before = settings();
      const { ref } = await expectRoundTrip(repo, tree, 'archive-remove');
      expect(settings()).toBe(before);
      expect(existsSync(join(tree, 'far'))).toBe(false);
      expect(git(repo, 'diff', '--name-only', `${ref}^`, ref)).toBe('src/app.txt\nsrc/new');
    },
  );

  test('a file that was written outside the cone is saved', async () => {
    const { repo, tree } = dueTree({ files });
    sh(tree, 'git sparse-checkout set --sparse-index src; mkdir far; echo mine | tee far/a.txt far/new');
    await expectRoundTrip(repo, tree, 'archive-remove');
  });

  test('a full tree stays full when the main checkout has become sparse', async () => {
    const { repo, tree } = dueTree({ files });
    const before = filesIn(tree);
    await expectRoundTrip(repo, tree, 'remove', () => git(repo, 'sparse-checkout', 'set', 'src'));
    git(tree, 'read-tree', '-mu', 'HEAD');
    expect(filesIn(tree)).toEqual(before);
    expect(readdirSync(repo)).not.toContain('far');
  });
});

test('hundreds of new files come back', async () => {
  const { repo, tree } = dueTree();
  sh(tree, 'for n in $(seq 300); do echo $n >file-$n; done; : >empty; seq 99999 >large; ln -s large link');
  await expectRoundTrip(repo, tree, 'archive-remove');
});
