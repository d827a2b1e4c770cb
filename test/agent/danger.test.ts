// The guard is a pure reading of the command line: nothing here is run.
import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { dangerOf } from '../../src/agent/guard/danger.js';
import { scratch, write } from '../fixtures/scratch.js';

function layout() {
  const main = write(scratch(), { '.git/HEAD': '', '.worktrees/mine/.git': '', '.worktrees/other/.git': '' });
  const dir = join(main, '.worktrees/mine');
  const old = write(scratch(), { 'precious.txt': 'x' });
  mkdirSync(join(dir, 'src'));
  symlinkSync(old, join(dir, 'link'));
  const env = { HOME: process.env.HOME, TMPDIR: process.env.TEST_SCRATCH, MAIN: main, OLD: old };
  return { main, bounds: { dir, cwd: dir, env, startedAt: Date.now() } };
}

const lines = (text: string) =>
  text
    .trim()
    .split('\n')
    .map((line) => line.replaceAll('⏎', '\n').replaceAll('§', '$'));

const DANGEROUS = lines(String.raw`
rm -rf ..
rm -rf .
rm -rf ../other
rm -rf ../*
rm -rf ~
rm -rf "$HOME/projects"
rm -rf §{MAIN}/src
rm -rf $OLD
rm $OLD/precious.txt
rm -rf $TMPDIR/*
rm -rf link/
rm link/precious.txt
rm -rf link/../x/../home
rm -rf .git
rm -rf .*
rm -rf $NOT_SET/build
rm -rf {src,../other}
\rm -rf ../other
/bin/rm -rf -- ../other
cd .. && rm -rf other
cd src; cd ../..; rm -r other
X=..; rm -rf $X/other
export X=..; rm -rf $X/other
for d in src ../other; do rm -rf $d; done
sudo -u root env A=1 nice -n 5 timeout 3 rm -rf ../other
env -C .. rm -rf other
find .. -name '*.js' -delete
find .. -type f -exec rm {} +
find .. -type f | xargs rm
find .. -print0 | sort | xargs -0 -I{} sh -c 'rm {}'
cat list | xargs rm -rf
ls .. | while read d; do rm -rf "../$d"; done
mv ../other here
mv a ../../a
cp a $MAIN/a
cp a link/precious.txt
echo x > ../../README.md
echo x >> ~/.bashrc
echo x > "$(git rev-parse --git-common-dir)/config"
{ echo x; } > ../other/a
echo x | tee -a ../other/a
sed -i.bak s/a/b/ ../../a
perl -pi -e s/a/b/ ../../a
dd if=a of=/dev/sda
chmod -R 000 ..
tar xzf a.tgz -C ../..
git stash
git stash -u
git stash push -m list
git stash pop
git -c a=b --no-pager stash drop
true && git stash
false || git stash
echo a⏎git stash
(git stash)
echo $(git stash)
echo "a $(git stash)"
[[ -n $(git stash) ]]
cat <(git stash)
cat <<EOF⏎$(git stash)⏎EOF
bash -lc "git stash"
sh -c 'sh -c "git stash"'
eval "git stash"
echo 'git stash' | sh
bash <<'EOF'⏎git stash⏎EOF
if true; then git stash; fi
f() { git stash; }; f
G=git; $G stash
cat script | bash
git push -f
git push -uf origin x
git push origin x --force-with-lease=x
git push origin +x
git push origin :x
git push --delete origin x
git push --mirror
git worktree remove ../other
git worktree prune
git branch -D hermes/other
git branch -f main HEAD
git checkout -B main
git update-ref -d refs/heads/x
git reflog expire --expire=now --all
git gc --prune=now
git config user.name x
git config --global user.name x
git remote remove origin
git -C ../other reset --hard
git -C $MAIN checkout -b x
cd $MAIN && git commit -am x
GIT_DIR=$MAIN/.git git reset --hard
git --work-tree=../other checkout .
pkill -f node
killall node
kill -9 $(pgrep node)
ps aux | grep node | awk '{print $2}' | xargs kill
kill -9 -1
hermes worktree prune
hermes plugins enable notes
hermes answer login yes
hermes ui --json
hermes plugins update notes
hermes plugins install owner/repo --enable
`);

const ORDINARY = lines(String.raw`
rm -rf node_modules dist/* ./build
rm -rf *
rm link
rm -rf "$PWD/dist" $(pwd)/out "$(git rev-parse --show-toplevel)/dist"
cd src && rm -rf ../dist
(cd .. && ls); rm -rf dist
cd ..; cd -; rm a
for f in *.log; do rm "$f"; done
find . -name '*.pyc' -delete
find src -name '*.orig' -exec rm {} \;
find . -name '*.tmp' -print0 | xargs -0 rm -f
find . -name '*.tmp' | while read -r f; do rm "$f"; done
git ls-files '*.ts' | xargs sed -i 's/a/b/'
grep -rl old src | xargs sed -i -e 's/old/new/g'
sed -i '/^a/d' src/a
sed -i '' '/^a/d' src/a
sed -n 1,5p ../../a
npm test > /dev/null 2>&1
npm test &> out.log; echo x >&2
npm test 2>&1 | tee $TMPDIR/test.log
echo x > /tmp/hermes-guard-$$.txt
echo x > /tmp/hermes-guard-$(date +%s).txt
t=$(mktemp -d); cp -r src "$t"; cd "$t" && git init && git config user.name x; rm -rf "$t"/* "$t"
t=$(mktemp); trap 'rm -f "$t"' EXIT; echo x > $t
cp src/hermes-guard-a /tmp/
cp ../../.env .
echo x > "$(git branch --show-current | tr / -).txt"
cp -r ../other/src/. .
ln -s ../../node_modules .
mv a src/b
chmod +x run.sh
cat ../../README.md ~/.gitconfig
git commit -m "Avoid git stash; and rm -rf /"
git commit -m "$(cat <<'EOF'⏎Don't git stash⏎⏎git push --force (no)⏎EOF⏎)"
cat > notes.md <<'EOF'⏎git stash⏎$(rm -rf ..)⏎EOF
echo 'git stash' # && git stash
grep -r "git push -f" .
git stash list
git stash show -p
git add -A && git commit -qm x && git push -u origin HEAD
git push origin HEAD:refs/heads/x
git reset --hard HEAD~1 && git clean -fdx && git checkout -b y
git -C src add .
git -C $MAIN log --oneline
git -C ../other branch --show-current
git worktree list
git config user.name
git config --get-regexp user x
git gc
command -v pkill
sleep 9 & kill $!
kill $(cat server.pid)
bash scripts/test.sh
python3 - <<EOF⏎print("rm -rf /")⏎EOF
hermes worktree prune --dry-run
hermes plugins list
hermes plugins install owner/repo
`);

test('flags what can harm others, however it is wrapped', () => {
  const { bounds } = layout();
  expect(DANGEROUS.filter((command) => !dangerOf(command, bounds))).toEqual([]);
  expect(DANGEROUS.filter((command) => dangerOf(command, bounds).includes('not be checked'))).toEqual([]);
});

test('lets ordinary work through', () => {
  const { bounds } = layout();
  expect(
    ORDINARY.flatMap((command) => (dangerOf(command, bounds) ? `${command}: ${dangerOf(command, bounds)}` : [])),
  ).toEqual([]);
});

test('in a main checkout, the trees are off limits', () => {
  const { main, bounds } = layout();
  const inMain = { ...bounds, dir: main, cwd: main };
  expect(dangerOf('rm -rf .worktrees/other', inMain)).toContain("other agents' trees");
  expect(dangerOf('git clean -ffdx', inMain)).toContain('forced twice');
  expect(dangerOf('git clean -fdx', inMain)).toBeUndefined();
});

test('a temporary folder made during the run is its own', () => {
  const { bounds } = layout();
  expect(dangerOf('rm -rf $OLD', { ...bounds, startedAt: Date.now() - 60_000 })).toBeUndefined();
});

test('a dangerous first line is flagged whatever follows it', () => {
  const { bounds } = layout();
  const junk = fc.array(fc.constantFrom(...'"\'`$(){}<>|&;\\\n #a'.split(''), 'if ', 'EOF', 'sh -c '), {
    maxLength: 20,
  });
  fc.assert(fc.property(junk, (parts) => dangerOf(`git stash\n${parts.join('')}`, bounds) !== undefined));
});
