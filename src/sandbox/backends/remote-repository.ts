/** Makes the empty repository on another host that a tree is then mirrored into. */
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { exists, namesIn, readIfAny } from '../../base/files.js';
import { shellWord } from '../../base/text.js';
import { privateFolder, withoutTilde } from '../../config/home.js';
import { currentBranch, HEADS } from '../../git/refs.js';
import type { Repository } from '../../git/repository.js';
import { linesOf } from '../../git/run.js';
import { remotesOf } from '../../git/trunk.js';
import { ownIdentity } from '../../process/identity.js';
import { withMutex } from '../../process/mutex.js';
import { readLaneStash } from '../kept-refs.js';
import type { TreePlace } from '../place.js';
import { sharedAmong } from '../publish-refs.js';
import { identityConfig } from '../view-files.js';
import { shortHash } from './folders.js';
import { call, type Link } from './link.js';
import { type MirrorState, packOf, readSharedRefs } from './mirror.js';

/** Lanes borrow the repository's history from one store on the host, so that it is sent once. Returns that store. */
async function sendHistory({ workspace }: TreePlace, link: Link, root: string, tips: string[]): Promise<string> {
  const { repo, home } = workspace;
  const key = shortHash(`${(await ownIdentity()).host} ${repo.commonDir}`);
  const store = `${root}/history-${key}`;
  const begin = `store=${shellWord(store)}`;
  await withMutex(path.join(privateFolder(home.root, 'run'), 'locks', `history-${key}`), async () => {
    const init = `git init --quiet --bare --template= --object-format=${repo.objectFormat} "$store"; : > "$store/tips"`;
    const listed = String(await call(link, `${begin}; [ -f "$store/tips" ] || { ${init}; }; cat "$store/tips"`));
    const found = await repo.git.lines(['cat-file', '--batch-check=%(objectname)'], {
      input: listed,
      env: { GIT_NO_LAZY_FETCH: '1' },
    });
    const haves = new Set(found.filter((line) => !line.includes(' ')));
    const wants = tips.filter((oid) => !haves.has(oid));
    if (wants.length === 0) return;
    const receive = haves.size === 0 ? 'index-pack --stdin' : 'unpack-objects -q';
    const script = `${begin}; git --git-dir="$store" ${receive}; printf %s ${shellWord(linesOf(tips))} > "$store/new"; mv "$store/new" "$store/tips"`;
    await call(link, script, { input: () => packOf(repo, wants, [...haves]) });
  });
  return store;
}

/** What makes git there behave as it does here, by the names of its files. No credential is among them. */
function gitFilesOf(repo: Repository): [name: string, text: string][] {
  const ours = (name: string): string => readIfAny(path.join(repo.commonDir, name)) ?? '';
  const configHome = process.env.XDG_CONFIG_HOME || path.join(os.homedir(), '.config');
  const excludes = withoutTilde(repo.config.get('core.excludesfile') ?? path.join(configHome, 'git', 'ignore'));
  const hooks = namesIn(path.join(repo.commonDir, 'hooks'))
    .map((name) => `hooks/${name}`)
    .filter((name) => {
      const stats = fs.statSync(path.join(repo.commonDir, name), { throwIfNoEntry: false });
      return !name.endsWith('.sample') && stats?.isFile() && stats.mode & 0o100 && !ours(name).includes('\0');
    });
  return [
    ['info/exclude', `${readIfAny(excludes) ?? ''}\n${ours('info/exclude')}`],
    ...[...hooks, 'shallow']
      .filter((name) => exists(path.join(repo.commonDir, name)))
      .map((name): [string, string] => [name, ours(name)]),
  ];
}

function settingsOf(repo: Repository): string[][] {
  const hooksPath = repo.config.get('core.hookspath');
  return [
    ...[
      ['core.excludesFile', '/dev/null'],
      ['core.autocrlf', 'false'],
      ['gc.auto', '0'],
      ['maintenance.auto', 'false'],
    ],
    ...(hooksPath && !/^[/~]/.test(hooksPath) ? [['core.hooksPath', hooksPath]] : []),
    ...remotesOf(repo).flatMap((remote) => [
      [`remote.${remote}.url`, repo.config.get(`remote.${remote}.url`)?.replace(/^(https?:\/\/)[^/]*@/i, '$1') ?? ''],
      [`remote.${remote}.fetch`, `+refs/heads/*:refs/remotes/${remote}/*`],
    ]),
  ];
}

/** `root` is the absolute folder for all of our files there. */
export async function makeRemoteRepository(
  place: TreePlace,
  link: Link,
  root: string,
  tree: string,
): Promise<MirrorState> {
  const { repo } = place.workspace;
  const [all, stash, branch] = await Promise.all([
    readSharedRefs(repo),
    readLaneStash(repo, place.adminDir),
    currentBranch(repo.git.at(place.adminDir)),
  ]);
  const [refs, entries] = [sharedAmong(all), stash.map(([oid]) => oid)];
  const store = await sendHistory(place, link, root, [...new Set(refs.values())]);
  const head = HEADS + (branch ?? 'hermes-unborn');
  const write = ([name, text]: [string, string]): string => `printf %s ${shellWord(text)} > .git/${shellWord(name)}`;
  const script = [
    `rm -rf ${shellWord(tree)}; mkdir -p ${shellWord(tree)}; cd ${shellWord(tree)}`,
    `GIT_DEFAULT_REF_FORMAT=files git init --quiet --template= --object-format=${repo.objectFormat}; mkdir -p .git/info .git/hooks`,
    ...gitFilesOf(repo).map(write),
    write(['objects/info/alternates', `${store}/objects\n`]),
    write(['packed-refs', linesOf([...refs].map(([ref, oid]) => `${oid} ${ref}`))]),
    `printf %s ${shellWord(identityConfig(repo))} >> .git/config`,
    ...settingsOf(repo).map((pair) => `git config ${pair.map(shellWord).join(' ')}`),
    ...[...all].flatMap(([ref, { target }]) =>
      target ? `git symbolic-ref ${shellWord(ref)} ${shellWord(target)}` : [],
    ),
    `git symbolic-ref HEAD ${shellWord(head)}`,
    ...(stash.length > 0 ? ['git unpack-objects -q'] : []),
    ...stash
      .toReversed()
      .map(([oid, subject]) => `git update-ref --create-reflog -m ${shellWord(subject || 'stash')} refs/stash ${oid}`),
    'chmod -R u+x .git/hooks; git mktree < /dev/null',
  ];
  const input = stash.length > 0 ? () => packOf(repo, entries, [...refs.values()]) : undefined;
  await call(link, script.join('\n'), { input });
  const empty = await repo.git.line(['mktree'], { input: '' });
  const base = Object.fromEntries(refs);
  return {
    tree,
    known: { checkout: { files: empty, index: empty, head, unmerged: [], merge: [] }, refs: base, stash: entries },
    ledger: { base, own: branch ? [head] : [], stash: entries, tags: [] },
  };
}
