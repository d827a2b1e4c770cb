# Safety checks, for `npm run test:mutants`. Replacing `from` with `to` disables one; the named test must then fail.
- file: src/api/archives.ts
  from: "if (matches.length > 1)"
  to: "if (false)"
  test: test/archive/expire.test.ts
  name: "drop refuses a name"
- file: src/archive/expire.ts
  from: "settings.worktrees.archiveRetentionDays || Number.POSITIVE_INFINITY"
  to: "settings.worktrees.archiveRetentionDays"
  test: test/archive/expire.test.ts
  name: "undo records last 30 days"
- file: src/archive/expire.ts
  from: "Number(meta.kept_since_ms) || 0"
  to: "0"
  test: test/archive/expire.test.ts
  name: "a dropped archive restores"
- file: src/archive/format.ts
  from: "!used.has(ref.toLowerCase())"
  to: "true"
  test: test/archive/format.test.ts
  name: "an archive never takes the name of another"
- file: src/archive/preserve.ts
  from: "await verifySnapshot("
  to: "void ("
  test: test/archive/verify.test.ts
  name: "holds other bytes"
- file: src/archive/preserve.ts
  from: "await looseCommits(repo, subject.tree)"
  to: "[] as string[]"
  test: test/inspect/git-state.test.ts
  name: "commits that only the reflog or ORIG_HEAD"
- file: src/archive/restore.ts
  from: "Number(saved.meta.version) > 1"
  to: "false"
  test: test/archive/format.test.ts
  name: "one of a later version"
- file: src/archive/restore.ts
  from: "isInside(repo.commonDir, target) &&"
  to: "false &&"
  test: test/archive/restore.test.ts
  name: "a destination that is not empty"
- file: src/archive/restore.ts
  from: "treePath(repo, direct ? name : safeName(name))"
  to: "usable ? realPath(target) : treePath(repo, safeName(name))"
  test: test/archive/format.test.ts
  name: "through its name, path or branch"
- file: src/archive/restore.ts
  from: "now && now !== head ? `has moved"
  to: "false ? `has moved"
  test: test/archive/restore.test.ts
  name: "when the branch has moved"
- file: src/archive/restore.ts
  from: "used.has(branch) &&"
  to: "false &&"
  test: test/archive/restore.test.ts
  name: "is checked out elsewhere"
- file: src/archive/restore.ts
  from: "if (clash) return"
  to: "if (false) return"
  test: test/archive/restore.test.ts
  name: "cannot be made again"
- file: src/archive/snapshot.ts
  from: "new Set(all.filter((file) => !filtered.has(file)))"
  to: "new Set<string>()"
  test: test/archive/snapshot.test.ts
  name: "no plaintext of encrypted files"
- file: src/archive/snapshot.ts
  from: ", filtersOf(git, files, '--cached')"
  to: ""
  test: test/archive/snapshot.test.ts
  name: "whose rule was edited out"
- file: src/archive/snapshot.ts
  from: " && !changed.has(file)"
  to: ""
  test: test/archive/snapshot.test.ts
  name: "LFS content stays out of git"
- file: src/archive/snapshot.ts
  from: "withheld.add(file);"
  to: ";"
  test: test/archive/snapshot.test.ts
  name: "what .worktreeinclude copied"
- file: src/archive/snapshot.ts
  from: "...withheld, ...precious,"
  to: "...withheld,"
  test: test/inspect/ignored.test.ts
  name: "ignored .env and local.db"
- file: src/archive/snapshot.ts
  from: "if (ownConfig) "
  to: "if (false) "
  test: test/archive/snapshot.test.ts
  name: "per-worktree config"
- file: src/archive/tarball-place.ts
  from: " && sha256Of(file) === tarball_sha256"
  to: ""
  test: test/archive/restore.test.ts
  name: "with a damaged tarball"
- file: src/archive/tarball.ts
  from: "stored.get(name) !== actual"
  to: "false"
  test: test/archive/verify.test.ts
  name: "a tarball that does not read back"
- file: src/archive/tarball.ts
  from: "mode: 0o600 }"
  to: "mode: 0o644 }"
  test: test/archive/format.test.ts
  name: "an archive has the documented format"
- file: src/archive/transfer.ts
  from: "withIgnored ? secret : []"
  to: "secret"
  test: test/archive/transfer.test.ts
  name: "without its secrets"
- file: src/archive/undo.ts
  from: "...facts.pinned, ...(facts.snapshot"
  to: "...facts.pinned.map(() => facts.head), ...(facts.snapshot"
  test: test/inspect/git-state.test.ts
  name: "commits that only the reflog or ORIG_HEAD"
- file: src/archive/undo.ts
  from: "'logs/HEAD', 'rebase-merge/autostash', "
  to: "'logs/HEAD', "
  test: test/archive/restore.test.ts
  name: "in a conflicted rebase"
- file: src/archive/undo.ts
  from: "...own.keys(), ...named"
  to: "...own.keys()"
  test: test/inspect/git-state.test.ts
  name: "only the start of a reflog line"
- file: src/archive/unpack.ts
  from: "result.missing = lacking;"
  to: ""
  test: test/archive/restore.test.ts
  name: "with a missing tarball"
- file: src/archive/unpack.ts
  from: "if (wrong) throw"
  to: "if (false) throw"
  test: test/archive/format.test.ts
  name: "with a damaged state"
- file: src/archive/verify.ts
  from: "throw mismatch(file, 'the index');"
  to: ";"
  test: test/archive/verify.test.ts
  name: "an index that git saves wrongly"
- file: src/archive/verify.ts
  from: "if (!sameEntry(entry, work.get(file))) throw mismatch(file, 'the files');"
  to: ""
  test: test/archive/verify.test.ts
  name: "a file that git leaves out"
- file: src/archive/verify.ts
  from: "if (oid !== entry.oid) throw mismatch(file, 'the files');"
  to: ""
  test: test/archive/verify.test.ts
  name: "verification reads the files again"
- file: src/archive/verify.ts
  from: "hash.digest('hex') !== novel[at]"
  to: "false"
  test: test/archive/verify.test.ts
  name: "holds other bytes"
- file: src/archive/verify.ts
  from: "[work, staged].flatMap"
  to: "[work].flatMap"
  test: test/archive/verify.test.ts
  name: "a damaged object of a staged change"
- file: src/archive/verify.ts
  from: "if (lost) throw"
  to: "if (lost && false) throw"
  test: test/archive/verify.test.ts
  name: "committed object is lost"
- file: src/base/file-bytes.ts
  from: " | fs.constants.O_NOFOLLOW"
  to: ""
  test: test/base/folder-writer.test.ts
  name: "a link is never followed"
- file: src/base/files.ts
  from: "const readOnly = (mode & 0o200) === 0;"
  to: "const readOnly = false;"
  test: test/git/environment.test.ts
  name: "read-only folders are removed and restored"
- file: src/base/files.ts
  from: "    makeWritable(dir);\n    await"
  to: "    await"
  test: test/git/environment.test.ts
  name: "read-only folders are removed and restored"
- file: src/base/files.ts
  from: "if (hasCode(error, 'ENOENT', 'ENOTDIR')) return undefined;"
  to: "return undefined;"
  test: test/crash/guards.test.ts
  name: "only a missing file counts as missing"
- file: src/base/folder-writer.ts
  from: "/^(|\\.|\\.\\.|\\.git)$/i.test(part)"
  to: "false"
  test: test/archive/format.test.ts
  name: "through its tarball"
- file: src/base/folder-writer.ts
  from: "!stats.isDirectory()"
  to: "false"
  test: test/archive/format.test.ts
  name: "through its tarball"
- file: src/base/folder-writer.ts
  from: "'wx'"
  to: "'w'"
  test: test/base/folder-writer.test.ts
  name: "a link is never followed"
- file: src/base/folder-writer.ts
  from: "lstatIfAny(file)?.isSymbolicLink() === false"
  to: "true"
  test: test/base/folder-writer.test.ts
  name: "a link is never followed"
- file: src/git/lock-files.ts
  from: "stats.mtimeMs >= began && "
  to: ""
  test: test/crash/git-killed.test.ts
  name: "stays if it was taken -60 seconds"
- file: src/git/lock-files.ts
  from: " && stats.mtimeMs < began + TAKEN_WITHIN_MS"
  to: ""
  test: test/crash/git-killed.test.ts
  name: "stays if it was taken 60 seconds"
- file: src/git/lock-files.ts
  from: "if ((await findFolderUsers(folders, /^git/)).size > 0) return false;"
  to: ""
  test: test/crash/git-killed.test.ts
  name: "stays while another git is at work"
- file: src/git/lock-files.ts
  from: "killed = error instanceof GitKilled;"
  to: ""
  test: test/crash/git-killed.test.ts
  name: "git alone is killed delete a branch"
- file: src/git/objects.ts
  from: "'--no-filters', "
  to: ""
  test: test/archive/snapshot.test.ts
  name: "the same bytes come back under text=auto"
- file: src/git/refs.ts
  from: "['create', change.create"
  to: "['update', change.create"
  test: test/crash/guards.test.ts
  name: "a ref is never overwritten"
- file: src/git/refs.ts
  from: "change.delete, ...(change.oid ? [change.oid] : [])]"
  to: "change.delete]"
  test: test/crash/meddling.test.ts
  name: "it gets a commit"
- file: src/git/refs.ts
  from: "['start', ...commands, 'commit']"
  to: "commands"
  test: test/crash/guards.test.ts
  name: "a ref is never overwritten"
- file: src/git/registrations.ts
  from: "stats?.isDirectory() && gitDirOf(where, adminDir) === adminDir"
  to: "stats?.isDirectory()"
  test: test/git/layout.test.ts
  name: "things in .worktrees that are not our worktrees"
- file: src/git/registrations.ts
  from: " && !exists(target);"
  to: ";"
  test: test/git/layout.test.ts
  name: "a copy of a repository touches neither"
- file: src/git/registrations.ts
  from: "const found = findMoved(repo, adminDir, recorded);"
  to: "const found = undefined;"
  test: test/git/layout.test.ts
  name: "of the repository, trees are listed as they are"
- file: src/git/registrations.ts
  from: "path.join(repo.root, tail), path.join(repo.root, '..', tail)"
  to: ""
  test: test/git/layout.test.ts
  name: "external worktrees that went along are repaired"
- file: src/git/registrations.ts
  from: "if (ref.startsWith(HEADS)) used.set"
  to: "if (false) used.set"
  test: test/crash/guards.test.ts
  name: "a branch stays if it has moved, is in use in any way"
- file: src/git/registrations.ts
  from: "if (branch) used.set(branch, 'being bisected');"
  to: ";"
  test: test/crash/guards.test.ts
  name: "a branch stays if it has moved, is in use in any way"
- file: src/git/repository.ts
  from: "if (isInside(linked, root) || isInside(commonDir, linked) !== isInside(commonDir, root)) {"
  to: "if (false) {"
  test: test/git/layout.test.ts
  name: "is refused"
- file: src/git/repository.ts
  from: "return name ? `hook.${name}.enabled=false` : [];"
  to: "return [];"
  test: test/git/environment.test.ts
  name: "hooks that are defined in config do not run"
- file: src/git/run.ts
  from: "  'core.hooksPath=/dev/null',\n"
  to: ""
  test: test/git/environment.test.ts
  name: "hooks, aliases, colour"
- file: src/git/run.ts
  from: "  'core.fsmonitor=false',\n"
  to: ""
  test: test/git/environment.test.ts
  name: "hooks, aliases, colour"
- file: src/git/run.ts
  from: "  GIT_OPTIONAL_LOCKS: '0',\n"
  to: ""
  test: test/sweep/in-use.test.ts
  name: "takes no lock and refreshes no index"
- file: src/git/run.ts
  from: "  GIT_NO_REPLACE_OBJECTS: '1',\n"
  to: ""
  test: test/crash/guards.test.ts
  name: "a replacement does not make a branch look merged"
- file: src/git/run.ts
  from: "  GIT_GRAFT_FILE: '/dev/null/none',\n"
  to: ""
  test: test/crash/guards.test.ts
  name: "a graft does not make a branch look merged"
- file: src/git/run.ts
  from: "...childEnvironment(),"
  to: "...process.env,"
  test: test/git/environment.test.ts
  name: "variables that aim git at another repository"
- file: src/git/run.ts
  from: "if (exitCode === 0 || ("
  to: "if (exitCode !== undefined || ("
  test: test/crash/guards.test.ts
  name: "a ref is never overwritten"
- file: src/git/status.ts
  from: "`--untracked-files=${options.untracked}`"
  to: "'--untracked-files=no'"
  test: test/archive/format.test.ts
  name: "an archive has the documented format"
- file: src/git/status.ts
  from: "conflicted: record[tab - 1] !== '0'"
  to: "conflicted: false"
  test: test/inspect/git-state.test.ts
  name: "every operation under way keeps its tree"
- file: src/git/status.ts
  from: "skipWorktree: tag === 'S' || tag === 's'"
  to: "skipWorktree: false"
  test: test/inspect/hidden-changes.test.ts
  name: "an edited skip-worktree file"
- file: src/git/status.ts
  from: "assumeUnchanged: tag >= 'a'"
  to: "assumeUnchanged: false"
  test: test/inspect/hidden-changes.test.ts
  name: "an edited assume-unchanged file"
- file: src/inspect/activity.ts
  from: ", lastReflogChange(`${tree.adminDir}/logs/HEAD`)"
  to: ""
  test: test/inspect/scan.test.ts
  name: "a deep edit or a commit"
- file: src/inspect/contents.ts
  from: "found.operation && `${found.operation} is under way`"
  to: "false"
  test: test/inspect/git-state.test.ts
  name: "every operation under way keeps its tree"
- file: src/inspect/contents.ts
  from: "conflicted && `${conflicted} has unresolved conflicts`"
  to: "false"
  test: test/inspect/git-state.test.ts
  name: "every operation under way keeps its tree"
- file: src/inspect/contents.ts
  from: "new Set([...scan.mounts, ...mountsUnder(tree.path)])"
  to: "new Set<string>()"
  test: test/inspect/scan.test.ts
  name: "a folder that is mounted inside"
- file: src/inspect/contents.ts
  from: "...scan.undecodable, "
  to: ""
  test: test/inspect/git-state.test.ts
  name: "a name that is not UTF-8"
- file: src/inspect/contents.ts
  from: ", ...found.undecodable"
  to: ""
  test: test/inspect/git-state.test.ts
  name: "a name that is not UTF-8"
- file: src/inspect/contents.ts
  from: "isInside(tree.path, realPath(home.dir))"
  to: "false"
  test: test/inspect/git-state.test.ts
  name: "a tree that holds HERMES_HOME"
- file: src/inspect/contents.ts
  from: "if (!submodules.has(folder)) found.push({ folder, gitDir: file });"
  to: ""
  test: test/inspect/git-state.test.ts
  name: "a repository anywhere inside"
- file: src/inspect/contents.ts
  from: "found.push({ folder, gitDir: folder });"
  to: ";"
  test: test/inspect/git-state.test.ts
  name: "a repository anywhere inside"
- file: src/inspect/contents.ts
  from: "[found.submodules.work]"
  to: "[]"
  test: test/inspect/submodules.test.ts
  name: "a submodule with a stash"
- file: src/inspect/contents.ts
  from: "found.privateRef && "
  to: "false && "
  test: test/inspect/git-state.test.ts
  name: "what only a per-worktree ref holds"
- file: src/inspect/contents.ts
  from: "bytes > cap"
  to: "false"
  test: test/inspect/ignored.test.ts
  name: "over the cap keeps the tree"
- file: src/inspect/fingerprint.ts
  from: "unlessMissing(() => sha256Of(file))"
  to: "''"
  test: test/inspect/scan.test.ts
  name: "a change to the index after the archive"
- file: src/inspect/git-state.ts
  from: "  ['rebase-apply', 'a rebase'],\n"
  to: ""
  test: test/inspect/git-state.test.ts
  name: "every operation under way keeps its tree"
- file: src/inspect/git-state.ts
  from: "  ['rebase-merge', 'a rebase'],\n"
  to: ""
  test: test/inspect/git-state.test.ts
  name: "every operation under way keeps its tree"
- file: src/inspect/git-state.ts
  from: "  ['MERGE_HEAD', 'a merge'],\n"
  to: ""
  test: test/inspect/git-state.test.ts
  name: "every operation under way keeps its tree"
- file: src/inspect/git-state.ts
  from: "  ['CHERRY_PICK_HEAD', 'a cherry-pick'],\n"
  to: ""
  test: test/inspect/git-state.test.ts
  name: "every operation under way keeps its tree"
- file: src/inspect/git-state.ts
  from: "  ['REVERT_HEAD', 'a revert'],\n"
  to: ""
  test: test/inspect/git-state.test.ts
  name: "every operation under way keeps its tree"
- file: src/inspect/git-state.ts
  from: "  ['sequencer', 'a cherry-pick or revert'],\n"
  to: ""
  test: test/inspect/git-state.test.ts
  name: "every operation under way keeps its tree"
- file: src/inspect/git-state.ts
  from: "  ['NOTES_MERGE_PARTIAL', 'a notes merge'],\n"
  to: ""
  test: test/inspect/git-state.test.ts
  name: "every operation under way keeps its tree"
- file: src/inspect/git-state.ts
  from: "  ['BISECT_START', 'a bisect'],

    \  ['BISECT_LOG', 'a bisect'],\n"
  to: ""
  test: test/inspect/git-state.test.ts
  name: "every operation under way keeps its tree"
- file: src/inspect/git-state.ts
  from: "onDisk || !usesReftable(gitDir)"
  to: "true"
  test: test/inspect/git-state.test.ts
  name: "every operation under way keeps its tree"
- file: src/inspect/git-state.ts
  from: "!usesReftable(gitDir) && !files"
  to: "usesReftable(gitDir) || !files"
  test: test/inspect/git-state.test.ts
  name: "what only a per-worktree ref holds"
- file: src/inspect/git-state.ts
  from: "if (commit !== oid) return name;"
  to: "if (commit !== oid) continue;"
  test: test/inspect/git-state.test.ts
  name: "what only a per-worktree ref holds"
- file: src/inspect/git-state.ts
  from: "[dir, ...submoduleRepositories(dir)]"
  to: "[dir]"
  test: test/inspect/submodules.test.ts
  name: "pristine submodules go"
- file: src/inspect/hidden-changes.ts
  from: "if (flagged && !indexed.skipWorktree) changed.push(file);"
  to: ""
  test: test/inspect/hidden-changes.test.ts
  name: "a deleted assume-unchanged file"
- file: src/inspect/hidden-changes.ts
  from: "modesAreReal && indexed.mode === FILE && entry.mode & 0o100"
  to: "false"
  test: test/inspect/hidden-changes.test.ts
  name: "core.fileMode=false"
- file: src/inspect/hidden-changes.ts
  from: "flagged || isBackdated(entry) ||"
  to: "isBackdated(entry) ||"
  test: test/inspect/hidden-changes.test.ts
  name: "an edited skip-worktree file"
- file: src/inspect/hidden-changes.ts
  from: "|| isBackdated(entry)"
  to: ""
  test: test/inspect/hidden-changes.test.ts
  name: "an edit that the stat cache cannot see"
- file: src/inspect/hidden-changes.ts
  from: "(filters.get(file) ?? 'lfs') !== 'lfs'"
  to: "false"
  test: test/inspect/hidden-changes.test.ts
  name: "a lossy clean filter"
- file: src/inspect/hidden-changes.ts
  from: "['config', 'config.worktree']"
  to: "['config']"
  test: test/inspect/hidden-changes.test.ts
  name: "a lossy clean filter in per-worktree config"
- file: src/inspect/hidden-changes.ts
  from: "sameBytes(path.join(scratch, file), path.join(tree, file))"
  to: "true"
  test: test/inspect/hidden-changes.test.ts
  name: "a lossy clean filter"
- file: src/inspect/ignored.ts
  from: " && !holdsSource(file)"
  to: ""
  test: test/inspect/ignored.test.ts
  name: "a CACHEDIR.TAG among tracked files"
- file: src/inspect/ignored.ts
  from: "start?.toString('latin1', 0, CACHE_SIGNATURE.length) === CACHE_SIGNATURE"
  to: "true"
  test: test/inspect/ignored.test.ts
  name: "a CACHEDIR.TAG without the signature"
- file: src/inspect/ignored.ts
  from: "if (treesDirOf(repo, original)) return false;"
  to: ""
  test: test/inspect/ignored.test.ts
  name: "lies in a link to this very folder"
- file: src/inspect/ignored.ts
  from: "sameBytes(content, path.join(tree, file))"
  to: "true"
  test: test/inspect/ignored.test.ts
  name: "has other bytes of the same length"
- file: src/inspect/ignored.ts
  from: "(same ? sorted.sameAsMain : sorted.precious).push(file);"
  to: ""
  test: test/inspect/ignored.test.ts
  name: "ignored .env and local.db"
- file: src/inspect/scan.ts
  from: "settled[at] = 0;"
  to: "settled.fill(0, at, at + 3);"
  test: test/inspect/scan.test.ts
  name: "a change to a file after the archive"
- file: src/inspect/scan.ts
  from: "lastChange = Math.max(lastChange, changeTime(entry));"
  to: ""
  test: test/inspect/scan.test.ts
  name: "a deep edit or a commit"
- file: src/inspect/submodules.ts
  from: "await hasOwnCommits(git, gitDir, undefined, givenCommits(gitDir))"
  to: "false"
  test: test/inspect/submodules.test.ts
  name: "a commit after deinit"
- file: src/inspect/submodules.ts
  from: ", '--reflog'"
  to: ""
  test: test/inspect/submodules.test.ts
  name: "a commit that only its reflog has"
- file: src/inspect/submodules.ts
  from: "if (operation) return"
  to: "if (false) return"
  test: test/inspect/submodules.test.ts
  name: "a submodule with a bisect"
- file: src/inspect/submodules.ts
  from: "namesIn(path.join(gitDir, 'worktrees')).length > 0"
  to: "false"
  test: test/inspect/submodules.test.ts
  name: "a submodule with a worktree"
- file: src/inspect/submodules.ts
  from: "return `the submodule folder ${name} holds files that git does not see`"
  to: "return undefined"
  test: test/inspect/submodules.test.ts
  name: "files but no checkout"
- file: src/inspect/submodules.ts
  from: "!repositories.includes(gitDir)"
  to: "false"
  test: test/inspect/submodules.test.ts
  name: "a repository of its own"
- file: src/inspect/submodules.ts
  from: "head !== oid"
  to: "false"
  test: test/inspect/submodules.test.ts
  name: "another commit checked out"
- file: src/inspect/submodules.ts
  from: "status.untracked[0] ?? "
  to: ""
  test: test/inspect/submodules.test.ts
  name: "a submodule with an untracked file"
- file: src/inspect/submodules.ts
  from: " ?? status.ignored.find((file) => !isCache(file))"
  to: ""
  test: test/inspect/submodules.test.ts
  name: "a submodule with an ignored file"
- file: src/inspect/submodules.ts
  from: " ?? (await findHiddenChanges(repo, checkout, inner))[0]"
  to: ""
  test: test/inspect/submodules.test.ts
  name: "an edit behind a flag"
- file: src/inspect/submodules.ts
  from: "` : nested;"
  to: "` : undefined;"
  test: test/inspect/submodules.test.ts
  name: "a nested submodule with an ignored file"
- file: src/process/folder-users.ts
  from: "['cwd', 'exe', "
  to: "['exe', "
  test: test/sweep/in-use.test.ts
  name: "in a subfolder keeps its own tree and no other"
- file: src/process/folder-users.ts
  from: "'exe', ...descriptors"
  to: "...descriptors"
  test: test/sweep/in-use.test.ts
  name: "elsewhere keeps a tree whose file"
- file: src/process/folder-users.ts
  from: ", ...descriptors.map((fd) => `fd/${fd}`)"
  to: ""
  test: test/sweep/in-use.test.ts
  name: "elsewhere keeps a tree whose file"
- file: src/process/folder-users.ts
  from: "if (result.timedOut || !new RegExp("
  to: "if (false && !new RegExp("
  test: test/process/folder-users.test.ts
  name: "an lsof that lists nothing is an error"
- file: src/process/folder-users.ts
  from: "new Set([name, unescaped, withControls])"
  to: "new Set([name])"
  test: test/process/folder-users.test.ts
  name: "lsof finds folders of any name"
- file: src/process/identity.ts
  from: "owner.host !== here.host || owner.pidns !== here.pidns"
  to: "owner.host !== here.host"
  test: test/sweep/in-use.test.ts
  name: "from another host or container lasts"
- file: src/process/identity.ts
  from: "if (found?.zombie) return 'dead';"
  to: ""
  test: test/sweep/in-use.test.ts
  name: "of a zombie is stale"
- file: src/process/identity.ts
  from: "found.start !== owner.start"
  to: "false"
  test: test/sweep/in-use.test.ts
  name: "is stale once its owner has ended"
- file: src/process/identity.ts
  from: "(?: pidns=(\\d+))?$/"
  to: "(?: pidns=(\\d+))?/"
  test: test/sweep/in-use.test.ts
  name: "never goes stale"
- file: src/process/mutex.ts
  from: "if (state !== 'elsewhere') return state === 'dead';"
  to: "if (state === 'dead') return true;"
  test: test/process/mutex.test.ts
  name: "a live holder keeps it however long"
- file: src/process/mutex.ts
  from: "?? Date.now()) > silenceMs;"
  to: "?? Date.now()) > -1000;"
  test: test/process/mutex.test.ts
  name: "a holder on another host keeps it"
- file: src/process/mutex.ts
  from: "!tryTake(lock, name);"
  to: "false;"
  test: test/process/mutex.test.ts
  name: "contending processes lose no update"
- file: src/proof/candidates.ts
  from: "matching ? 1 : -1"
  to: "matching ? 1 : 0"
  test: test/proof/looks-merged.test.ts
  name: "never both at once"
- file: src/proof/candidates.ts
  from: "position < start || "
  to: ""
  test: test/proof/looks-merged.test.ts
  name: "it reverts trunk"
- file: src/proof/content-proof.ts
  from: "if (!undone.has(head)) "
  to: ""
  test: test/proof/looks-merged.test.ts
  name: "deletes a file that it added"
- file: src/proof/diffs.ts
  from: "`${mode} ${oid}`"
  to: "`${oid}`"
  test: test/proof/looks-merged.test.ts
  name: "another mode"
- file: src/proof/merge-proof.ts
  from: "isCutOff(fork, cuts) ?"
  to: "false ?"
  test: test/proof/looks-merged.test.ts
  name: "a shallow clone"
- file: src/proof/merge-proof.ts
  from: "if (cache) await revalidate(repo, cache, tips);"
  to: "if (cache) cache.tips = [...tips];"
  test: test/proof/looks-merged.test.ts
  name: "a cached proof"
- file: src/proof/trial-merge.ts
  from: "results[at] === trees.get(container)"
  to: "results[at] !== undefined"
  test: test/proof/looks-merged.test.ts
  name: "merge=ours"
- file: src/proof/trial-merge.ts
  from: "'* !merge\\n'"
  to: "'* merge=union\\n'"
  test: test/proof/looks-merged.test.ts
  name: "merge=union"
- file: src/sweep/branches.ts
  from: "['main', 'master', 'develop'].includes(name)"
  to: "false"
  test: test/sweep/prune.test.ts
  name: "merged branches stay"
- file: src/sweep/branches.ts
  from: "olderThanMs > 0 ? tooRecent() : undefined"
  to: "undefined"
  test: test/sweep/prune.test.ts
  name: "only narrow"
- file: src/sweep/facts.ts
  from: "Math.max(facts.lastChange, scan.lastChange)"
  to: "facts.lastChange"
  test: test/sweep/prune.test.ts
  name: "idle time counts"
- file: src/sweep/facts.ts
  from: "(await heads).has(tree.head ?? '')"
  to: "await heads"
  test: test/proof/looks-merged.test.ts
  name: "a commit after the push"
- file: src/sweep/judge.ts
  from: "if (belongsToKanban(facts.name))"
  to: "if (false)"
  test: test/sweep/judge.test.ts
  name: "skip-kanban"
- file: src/sweep/judge.ts
  from: "if (lock.state === 'foreign')"
  to: "if (false)"
  test: test/sweep/judge.test.ts
  name: "skip-live-lock"
- file: src/sweep/judge.ts
  from: "if (lock.state === 'live')"
  to: "if (false)"
  test: test/sweep/judge.test.ts
  name: "skip-live-lock"
- file: src/sweep/judge.ts
  from: "if (facts.folder === 'foreign')"
  to: "if (false)"
  test: test/sweep/judge.test.ts
  name: "skip-not-worktree"
- file: src/sweep/judge.ts
  from: "if (user) return"
  to: "if (false) return"
  test: test/sweep/judge.test.ts
  name: "skip-live-process"
- file: src/sweep/judge.ts
  from: "if (facts.doubt)"
  to: "if (false)"
  test: test/sweep/judge.test.ts
  name: "keep-unverified"
- file: src/sweep/judge.ts
  from: "if (idle < waitMs)"
  to: "if (false)"
  test: test/sweep/judge.test.ts
  name: "skip-young"
- file: src/sweep/judge.ts
  from: "const atLeast = rules.olderThanMs ?? 0"
  to: "const atLeast = 0"
  test: test/sweep/judge.test.ts
  name: "skip-young"
- file: src/sweep/judge.ts
  from: "if (obstacle) return"
  to: "if (false) return"
  test: test/sweep/judge.test.ts
  name: "keep-in-progress"
- file: src/sweep/judge.ts
  from: "if (unsure && !byName)"
  to: "if (false)"
  test: test/sweep/judge.test.ts
  name: "keep-unverified"
- file: src/sweep/judge.ts
  from: "if (unsaved.length > 0)"
  to: "if (false)"
  test: test/sweep/judge.test.ts
  name: "archive-remove"
- file: src/sweep/judge.ts
  from: "work.precious.length > 0 &&"
  to: "false &&"
  test: test/sweep/judge.test.ts
  name: "archive-remove"
- file: src/sweep/judge.ts
  from: "pushed.state === 'unreachable' && !byName"
  to: "false"
  test: test/sweep/judge.test.ts
  name: "keep-unverified"
- file: src/sweep/judge.ts
  from: "rules.archiveDirty && "
  to: ""
  test: test/sweep/judge.test.ts
  name: "keep-dirty"
- file: src/sweep/judge.ts
  from: " && rules.occasion !== 'exit'"
  to: ""
  test: test/sweep/judge.test.ts
  name: "keep-unpushed"
- file: src/sweep/plan.ts
  from: "total <= budget || !one"
  to: "!one"
  test: test/sweep/prune.test.ts
  name: "over max_total_gb"
- file: src/sweep/prune.ts
  from: "dryRun ? [] : cases"
  to: "cases"
  test: test/sweep/prune.test.ts
  name: "--older-than"
- file: src/sweep/recover.ts
  from: "if (await isAbandoned(dir, HOUR_MS)) abandoned.push(dir);"
  to: "abandoned.push(dir);"
  test: test/crash/at-once.test.ts
  name: "a prune takes no new tree before it is filled"
- file: src/sweep/recover.ts
  from: "if (pid === undefined) return;"
  to: "return;"
  test: test/crash/git-killed.test.ts
  name: "recovery waits for it"
- file: src/sweep/recover.ts
  from: "if (await inUse(entry.staging)) return;"
  to: ""
  test: test/crash/guards.test.ts
  name: "leaves a staging folder while someone is in it"
- file: src/sweep/recover.ts
  from: "} else if (!(await inUse(entry.trash))) {"
  to: "} else {"
  test: test/crash/guards.test.ts
  name: "leaves a trash folder while someone is in it"
- file: src/sweep/recover.ts
  from: "if (!exists(droppedRegistration(removal))) {"
  to: "if (false) {"
  test: test/crash/meddling.test.ts
  name: "git worktree prune takes nothing"
- file: src/sweep/recover.ts
  from: "if (pathsInTransit(repo).has(recordedPath(adminDir) ?? '')) return;"
  to: ""
  test: test/crash/guards.test.ts
  name: "that must wait gives"
- file: src/sweep/recover.ts
  from: " || (await readTreeLock(workspace, tree)).state === 'live'"
  to: ""
  test: test/git/layout.test.ts
  name: "a tree that is locked by a live session is not relinked"
- file: src/sweep/recover.ts
  from: "if (await isAbandoned(dir, 24 * HOUR_MS)) await"
  to: "await"
  test: test/crash/guards.test.ts
  name: "spares a live process"
- file: src/sweep/recover.ts
  from: "if (tree?.folder === 'linked' && !tree.moved && tree.place !== 'staging') releaseLock"
  to: "releaseLock"
  test: test/sweep/in-use.test.ts
  name: "of a dead session is lifted by a sweep"
- file: src/sweep/removal-ends.ts
  from: "if (lstatIfAny(home)?.isDirectory() === false || namesIn(home).length > 0) {"
  to: "if (false) {"
  test: test/crash/meddling.test.ts
  name: "something new at its path stays"
- file: src/sweep/removal-ends.ts
  from: "if (exists(entry.adminDir) && gitDirOf(home) === entry.adminDir) await"
  to: "await"
  test: test/crash/meddling.test.ts
  name: "the archive stays if the registration has been lost"
- file: src/sweep/removal-ends.ts
  from: "current?.get(ref)?.oid === oid"
  to: "current?.has(ref)"
  test: test/crash/guards.test.ts
  name: "withdraws no archive that has been replaced since"
- file: src/sweep/removal-ends.ts
  from: "    abandonOperation(removal);\n"
  to: ""
  test: test/crash/guards.test.ts
  name: "that cannot be rolled back at once"
- file: src/sweep/remove.ts
  from: "if (tree.moved || (tree.place !== 'tree' && !(tree.place === 'external' && tree.folder === 'missing'))) {"
  to: "if (false) {"
  test: test/crash/guards.test.ts
  name: "leaves a tree that was moved out of .worktrees"
- file: src/sweep/remove.ts
  from: "if (verdict.verdict === 'keep') return { status: 'kept', verdict };"
  to: ""
  test: test/sweep/in-use.test.ts
  name: "in a subfolder keeps its own tree and no other"
- file: src/sweep/remove-trees.ts
  from: "withLock(workspace.repo, 'removal', () => judgeAndDetach("
  to: "withLock(workspace.repo, 'teardown-none', () => judgeAndDetach("
  test: test/crash/guards.test.ts
  name: "holds the removal lock from before it judges"
- file: src/sweep/remove.ts
  from: "willWrite: (what) => saveOperation({ ...removal, entry: Object.assign(removal.entry, what) }),"
  to: "willWrite: () => {},"
  test: test/crash/meddling.test.ts
  name: "only a file changes"
- file: src/sweep/remove.ts
  from: " || whyProtected(tree.branch ?? '', view.trunk)"
  to: ""
  test: test/crash/guards.test.ts
  name: "leaves an unmerged branch, and a merged one with a protected name"
- file: src/sweep/remove.ts
  from: "return verdict.merged || ("
  to: "return true || ("
  test: test/crash/guards.test.ts
  name: "leaves an unmerged branch, and a merged one with a protected name"
- file: src/sweep/remove.ts
  from: "replaceLock(tree.adminDir, hearing.lock, entry.lock)"
  to: "replaceLock(tree.adminDir, lockReasonOf(tree.adminDir), entry.lock)"
  test: test/crash/meddling.test.ts
  name: "the user replaces a stale lock with their own"
- file: src/sweep/remove.ts
  from: "if (lockReasonOf(tree.adminDir) !== entry.lock) return relocked;"
  to: ""
  test: test/crash/meddling.test.ts
  name: "the user replaces our lock with their own"
- file: src/sweep/remove.ts
  from: "if (user) return keep('skip-live-process', `in use by ${user.command} (pid ${user.pid})`);"
  to: "if (user) return undefined;"
  test: test/crash/meddling.test.ts
  name: "a process enters"
- file: src/sweep/remove.ts
  from: "if ((await findFolderUsers(folders)).size === 0) return undefined;"
  to: "return undefined;"
  test: test/crash/guards.test.ts
  name: "sees a process that arrives during the last look"
- file: src/sweep/remove.ts
  from: "!sameFiles || "
  to: ""
  test: test/crash/meddling.test.ts
  name: "only a file changes"
- file: src/sweep/remove.ts
  from: "!sameHead || "
  to: ""
  test: test/crash/meddling.test.ts
  name: "only its branch moves"
- file: src/sweep/remove.ts
  from: " || registrationFingerprint(tree.adminDir) !== fingerprint"
  to: ""
  test: test/crash/meddling.test.ts
  name: "only the index changes"
- file: src/worktree/branches.ts
  from: "if (ref && ref.oid !== head) kept"
  to: "if (false) kept"
  test: test/crash/guards.test.ts
  name: "a branch stays if it has moved, is in use in any way"
- file: src/worktree/branches.ts
  from: "ref?.target || targets.has(HEADS + name)"
  to: "false"
  test: test/crash/guards.test.ts
  name: "a branch stays if it has moved, is in use in any way"
- file: src/worktree/branches.ts
  from: "      branchesInUse(repo),\n"
  to: "      new Map<string, string>(),\n"
  test: test/crash/guards.test.ts
  name: "a branch stays if it has moved, is in use in any way"
- file: src/worktree/branches.ts
  from: "if (deleted.length === 0) return [];"
  to: "return [];"
  test: test/crash/meddling.test.ts
  name: "the user checks it out"
- file: src/worktree/build.ts
  from: "if (stats && (!stats.isDirectory() || namesIn(target).length > 0)) refuse"
  to: "if (false) refuse"
  test: test/crash/guards.test.ts
  name: "a creation refuses a folder that holds anything"
- file: src/worktree/build.ts
  from: "if (pathsInTransit(repo).has(target)) {"
  to: "if (false) {"
  test: test/crash/guards.test.ts
  name: "that must wait gives"
- file: src/worktree/build.ts
  from: "if (adminDirsOf(repo).some((adminDir) => recordedPath(adminDir) === target)) {"
  to: "if (false) {"
  test: test/git/layout.test.ts
  name: "keeps its name from a new tree"
- file: src/worktree/build.ts
  from: "'--lock', '--reason', lock, "
  to: ""
  test: test/crash/at-once.test.ts
  name: "a prune takes no new tree before it is unlocked"
- file: src/worktree/build.ts
  from: "(recorded === undefined || gitDirOf(staged) === adminDir) && "
  to: ""
  test: test/crash/at-once.test.ts
  name: "creations in one process do not clear up after one another"
- file: src/worktree/hooks.ts
  from: "workspace.acceptHooks || isApproved(workspace, request)"
  to: "true"
  test: test/worktree/bootstrap.test.ts
  name: "setup runs only once"
- file: src/worktree/include.ts
  from: "ignoredInTree.has(asked(name)) || selfIgnoring.has(name)"
  to: "true"
  test: test/worktree/bootstrap.test.ts
  name: "a copied secret"
- file: src/worktree/journal.ts
  from: "if (entry.version !== 1) throw"
  to: "if (false) throw"
  test: test/crash/guards.test.ts
  name: "leaves an operation of a later version alone"
- file: src/worktree/journal.ts
  from: "value.startsWith(`${root}/`) ?"
  to: "false ?"
  test: test/crash/meddling.test.ts
  name: "the repository is moved"
- file: src/worktree/tree-lock.ts
  from: "if (!owner) return { state: 'foreign', reason };"
  to: "if (!owner) return { state: 'stale', reason };"
  test: test/sweep/in-use.test.ts
  name: "never goes stale"
- file: src/worktree/tree-lock.ts
  from: "if (state === 'alive') return { state: 'live', reason, pid: owner.pid };"
  to: "if (state === 'alive') return { state: 'stale', reason };"
  test: test/sweep/in-use.test.ts
  name: "is stale once its owner has ended"
- file: src/worktree/tree-lock.ts
  from: "silence > Math.max(tier, HOUR_MS)"
  to: "silence > tier"
  test: test/sweep/in-use.test.ts
  name: "from another host or container lasts"
- file: src/worktree/tree-lock.ts
  from: "Math.max(tier, HOUR_MS)"
  to: "HOUR_MS"
  test: test/sweep/in-use.test.ts
  name: "from another host or container lasts"
- file: src/worktree/tree-lock.ts
  from: "if (expected === undefined) return createAtomically(lockFile(adminDir), `${reason}\\n`);"
  to: "if (expected === undefined) return createAtomically(lockFile(adminDir), `${reason}\\n`) || replaceLock(adminDir, lockReasonOf(adminDir), reason);"
  test: test/crash/meddling.test.ts
  name: "the user locks it"
- file: src/worktree/tree-lock.ts
  from: "if (current === reason) fs.rmSync"
  to: "if (current) fs.rmSync"
  test: test/sweep/in-use.test.ts
  name: "a lock added to a live session outlasts it"
- file: src/worktree/tree-lock.ts
  from: "text.startsWith(OURS) ? `by hand: ${text}` : "
  to: ""
  test: test/sweep/in-use.test.ts
  name: "a reason that reads like a session"
- file: src/worktree/tree-lock.ts
  from: "if (session.state !== 'live' || force)"
  to: "if (true)"
  test: test/sweep/in-use.test.ts
  name: "unlock takes away a person"
- file: src/inspect/contents.ts
  from: "...status.changed, ...untracked]"
  to: "...status.changed]"
  test: test/inspect/ignored.test.ts
  name: "a dist folder with untracked files"
- file: src/inspect/contents.ts
  from: "...status.changed, ...untracked]"
  to: "...untracked]"
  test: test/inspect/ignored.test.ts
  name: "just taken out of the index"
- file: src/inspect/ignored.ts
  from: " && !path.basename(file).startsWith('.env')"
  to: ""
  test: test/inspect/ignored.test.ts
  name: "a dist folder around a .env"
- file: src/inspect/disposable.ts
  from: "!isProject(parent)"
  to: "false"
  test: test/inspect/ignored.test.ts
  name: "with no project beside it"
- file: src/inspect/submodules.ts
  from: "'--remotes=*/HEAD'"
  to: "'--remotes'"
  test: test/inspect/submodules.test.ts
  name: "a pushed branch that the remote has deleted"
- file: src/archive/snapshot.ts
  from: "foreignFilesIn(tree.adminDir)"
  to: "[]"
  test: test/archive/git-dir-files.test.ts
  name: "the tree's git directory"
- file: src/archive/snapshot.ts
  from: "tree.branch === null && all.length > 0"
  to: "false"
  test: test/archive/git-dir-files.test.ts
  name: "only a detached HEAD"
- file: src/archive/snapshot.ts
  from: "lasting && "
  to: "false && "
  test: test/inspect/ignored.test.ts
  name: "an archive keeps its own copy"
- file: src/sweep/facts.ts
  from: "if (!isOnOwnBranch(workspace.repo, tree)) return;"
  to: ""
  test: test/proof/looks-merged.test.ts
  name: "switched to the unmerged branch"
- file: src/git/trunk.ts
  from: "only && !another"
  to: "only"
  test: test/proof/looks-merged.test.ts
  name: "with no trunk"
- file: src/worktree/claim.ts
  from: "users?.has(spare.path) === false"
  to: "true"
  test: test/worktree/spares.test.ts
  name: "a process is in it"
- file: src/worktree/claim.ts
  from: "fs.utimesSync(spare.path, new Date(), new Date());"
  to: ""
  test: test/worktree/spares.test.ts
  name: "is young again"
- file: src/sweep/judge.ts
  from: "if (hold) {"
  to: "if (hold && false) {"
  test: test/worktree/spares.test.ts
  name: "outlasts every sweep"
- file: src/sweep/facts.ts
  from: "spare.files === scan.fingerprint() && "
  to: ""
  test: test/worktree/spares.test.ts
  name: "a file that setup wrote is edited"
- file: src/sweep/facts.ts
  from: " && (await isAsPrepared(workspace, tree))"
  to: ""
  test: test/worktree/spares.test.ts
  name: "only the index is changed"
- file: src/sweep/trunk-view.ts
  from: "return names.every("
  to: "return true || names.every("
  test: test/sweep/prune.test.ts
  name: "trunk is rewound"
- file: src/inspect/glance.ts
  from: "indexed.mtimeMs >= settled || "
  to: ""
  test: test/inspect/glance.test.ts
  name: "git status is run unless"
- file: src/inspect/glance.ts
  from: "Math.abs(indexed.ctimeMs - entry.ctimeMs) < ROUNDING_MS"
  to: "true"
  test: test/inspect/glance.test.ts
  name: "git status is run unless"
- file: src/inspect/glance.ts
  from: "indexTree !== headTree"
  to: "!indexTree"
  test: test/inspect/glance.test.ts
  name: "git status is run unless"
- file: src/proof/added-lines.ts
  from: " && !before.includes(line)"
  to: ""
  test: test/proof/added-lines.test.ts
  name: "a look at the lines"
- file: src/git/config-sections.ts
  from: "!== after.join('\\0')) return false;"
  to: "=== '') return false;"
  test: test/git/config-sections.test.ts
  name: "a value that looks like"
- file: src/git/config-sections.ts
  from: "'wx'"
  to: "'w'"
  test: test/git/config-sections.test.ts
  name: "another git's lock"
- file: src/worktree/claim.ts
  from: "if (digest !== prepared.state) throw"
  to: "if (false) throw"
  test: test/worktree/spares.test.ts
  name: "an ignored file was added"
- file: src/worktree/claim.ts
  from: "if (blocker) throw"
  to: "if (false) throw"
  test: test/worktree/spares.test.ts
  name: "a folder that setup made"
- file: src/worktree/claim.ts
  from: "changes('.gitignore') && "
  to: "false && "
  test: test/worktree/spares.test.ts
  name: "a secret is no longer ignored"
- file: src/land/advance.ts
  from: "    await refuseIfInTheWay(repo, { path: where, gitDir }, old, to);\n"
  to: ""
  test: test/land/land.test.ts
  name: "an edit comes during the check"
- file: src/land/begin-merge.ts
  from: "if (blockers.length > 0)"
  to: "if (false)"
  test: test/land/land.test.ts
  name: "--fix writes over no ignored file"
- file: src/remote/resume.ts
  from: "queue?.is_behind && (await"
  to: "(await"
  test: test/remote/returning.test.ts
  name: "dropped"
- file: src/remote/resume.ts
  from: "!hasCommits(record) || "
  to: ""
  test: test/remote/returning.test.ts
  name: "only merged its needs"
- file: src/lifecycle/reopen.ts
  from: "archive ? noticingOverwrites"
  to: "false ? noticingOverwrites"
  test: test/conversation/resume.test.ts
  name: "setup writes over"
- file: src/api/spares.ts
  from: "withLock(repo, 'warm', () => removeSpares(workspace, signal))"
  to: "removeSpares(workspace, signal)"
  test: test/worktree/spares.test.ts
  name: "what a refill is making"
- file: src/inspect/in-the-way.ts
  from: ", ...occupants(checkout.path, steps)]"
  to: "]"
  test: test/land/land.test.ts
  name: "an ignored file is in the way"
- file: src/land/advance.ts
  from: "`update ${ref} ${to} ${from}`"
  to: "`update ${ref} ${to}`"
  test: test/land/land.test.ts
  name: "made during the check"
- file: src/land/advance.ts
  from: "if (use) throw"
  to: "if (false) throw"
  test: test/land/land.test.ts
  name: "being rebased"
- file: src/land/advance.ts
  from: "refusal ? 'abort' : 'commit'"
  to: "'commit'"
  test: test/land/land.test.ts
  name: "an edit comes during the check"
- file: src/land/queue.ts
  from: "passed: check?.passed !== false"
  to: "passed: true"
  test: test/land/land.test.ts
  name: "trunk stays green"
- file: src/land/queue.ts
  from: "[...this.#checks.keys(), "
  to: "["
  test: test/land/land.test.ts
  name: "trunk stays green"
- file: src/land/readiness.ts
  from: "if (waiting.length > 0)"
  to: "if (false)"
  test: test/land/land.test.ts
  name: "trunk stays green"
- file: src/land/readiness.ts
  from: "(unsaved.length > 0) throw"
  to: "(false) throw"
  test: test/land/land.test.ts
  name: "uncommitted work"
- file: src/land/chain.ts
  from: "(await isAncestor(git, local, remoteTip))"
  to: "false"
  test: test/land/land.test.ts
  name: "a local trunk that is behind"
- file: src/land/check-tree.ts
  from: "this.#prepared?.extras.has(name)"
  to: "true"
  test: test/land/land.test.ts
  name: "trunk stays green"
- file: src/land/fix.ts
  from: "return open.length > 0 ?"
  to: "return false ?"
  test: test/land/land.test.ts
  name: "takes no marker"
- file: src/git/remote.ts
  from: "`${source}:${HEADS}${branch}`"
  to: "`+${source}:${HEADS}${branch}`"
  test: test/batch/ci.test.ts
  name: "a push never forces"
- file: src/lifecycle/commit-work.ts
  from: "if (operation && !isOurMerge)"
  to: "if (false)"
  test: test/batch/run.test.ts
  name: "half a rebase"
- file: src/batch/claim.ts
  from: "clashes.push(...namesOf(name).filter(isTaken));"
  to: ""
  test: test/batch/run.test.ts
  name: "what a lane leaves"
- file: src/lifecycle/reopen.ts
  from: "    refuseNamesake(tree, wanted);

    \    if (!read"
  to: "    if (!read"
  test: test/conversation/resume.test.ts
  name: "never as a later tree"
- file: src/lifecycle/reopen.ts
  from: "id === undefined || meta.tree_id === id"
  to: "true"
  test: test/conversation/resume.test.ts
  name: "never as a later tree"
- file: src/conversation/prune-sessions.ts
  from: "occasion === 'automatic' ?"
  to: "false ?"
  test: test/conversation/resume.test.ts
  name: "repository that has moved"
- file: src/session/turns.ts
  from: "if (next?.status !== 'queued') return undefined;"
  to: "if (!next || next.status === 'running') return undefined;"
  test: test/gateway/sessions.test.ts
  name: "after SIGKILL"
- file: src/conversation/runner.ts
  from: "if (what) putHold("
  to: "if (false) putHold("
  test: test/gateway/sessions.test.ts
  name: "after SIGKILL"
- file: src/cron/job-tree.ts
  from: "if (job.next_at !== null) putHold("
  to: "if (false) putHold("
  test: test/cron/jobs.test.ts
  name: "holds its named tree"
- file: src/land/check-tree.ts
  from: "extras.get(name) !== stamp"
  to: "false"
  test: test/land/history.test.ts
  name: "cannot pass the next"
- file: src/land/land.ts
  from: "await settingsOfTrunk(workspace, trunk)"
  to: "workspace.repoSettings"
  test: test/land/history.test.ts
  name: "check applies though"
- file: src/worktree/landed.ts
  from: "!(await isKnownAncestor(repo.git, as, trunk))"
  to: "false"
  test: test/land/history.test.ts
  name: "reverted stays so"
- file: src/land/chain.ts
  from: "|| withBase)"
  to: "|| true)"
  test: test/land/history.test.ts
  name: "given up"
- file: src/land/advance.ts
  from: "&& isHalfMoved &&"
  to: "&& false &&"
  test: test/land/history.test.ts
  name: "half way is undone"
- file: src/tui/chat/leaving.ts
  from: "readTreeRecord(adminDir).id !== fixedSettingsOf(chat.open.session)?.tree_id"
  to: "false"
  test: test/tui/leaving.test.ts
  name: "a late answer"
- file: src/tui/slash/tree-commands.ts
  from: "adminDir ? await holdWhileAlive(adminDir, 'this session') : undefined"
  to: "undefined"
  test: test/tui/slash.test.ts
  name: "a headless command"
- file: src/tui/chat/converse.ts
  from: " && question.takes.test(text)"
  to: ""
  test: test/tui/leaving.test.ts
  name: "Enter keeps unfinished work"
- file: src/config/settings.ts
  from: "worktrees: { archive_dirty: false, disposable: [] },"
  to: ""
  test: test/extension/context.test.ts
  name: "each drop their share"
- file: src/agent/rules.ts
  from: "isOwn ? readStart"
  to: "true ? readStart"
  test: test/extension/context.test.ts
  name: "each folder gives"
- file: src/extension/skills.ts
  from: " || !isInside(fence, realPath(place))"
  to: ""
  test: test/extension/skills.test.ts
  name: "description is in the prompt"
- file: src/extension/notes.ts
  from: "redact(content) !== content"
  to: "false"
  test: test/extension/memory.test.ts
  name: "a secret is refused"
- file: src/extension/plugins/installed.ts
  from: "plugin.digest !== enabled"
  to: "false"
  test: test/extension/plugins.test.ts
  name: "runs nothing until"
- file: src/extension/plugins/package.ts
  from: "isInside(realPath(folder), realPath(file))"
  to: "true"
  test: test/extension/plugins.test.ts
  name: "no path of a plugin"
- file: src/extension/mcp/connection.ts
  from: "await this.#marker.stopLeftovers();"
  to: "await 0;"
  test: test/extension/mcp.test.ts
  name: "starts in the tree"
- file: src/extension/mcp/tools.ts
  from: "!isTrusted &&"
  to: "false &&"
  test: test/extension/mcp.test.ts
  name: "over HTTP"
- file: src/batch/adopt.ts
  from: "/live|foreign/.test(lock.state)"
  to: "false"
  test: test/extension/mcp-serve.test.ts
  name: "it refuses what"
- file: src/tui/chat/questions.ts
  from: "this.open !== undefined && this.#view.hasDraft"
  to: "false"
  test: test/tui/turns.test.ts
  name: "begun before a question"
- file: src/remote/admit.ts
  from: "if (spec.command) return 'a command';"
  to: ""
  test: test/remote/run.test.ts
  name: "keeps its own model"
- file: src/remote/admit.ts
  from: "commands.length === 0 || isOwn"
  to: "true || isOwn"
  test: test/remote/run.test.ts
  name: "keeps its own model"
- file: src/remote/queued-run.ts
  from: "await checkOnRemote("
  to: "void [].concat("
  test: test/remote/run.test.ts
  name: "is refused quickly"
- file: src/process/environment.ts
  from: " && name !== PASSWORD_VARIABLE"
  to: ""
  test: test/remote/run.test.ts
  name: "TLS and a password"
- file: src/remote/code.ts
  from: "push(`${commit}:${HEADS}${branch}`)"
  to: "push(`+${commit}:${HEADS}${branch}`)"
  test: test/remote/faults.test.ts
  name: "someone else has pushed"
- file: src/batch/adopt.ts
  from: "halfStaged.length > 0"
  to: "false"
  test: test/extension/mcp-serve.test.ts
  name: "it refuses what"
- file: src/extension/mcp/pool.ts
  from: " && mayStart(server)"
  to: ""
  test: test/extension/plugins.test.ts
  name: "replaced meanwhile"
- file: src/land/readiness.ts
  from: "record?.queue?.is_behind && head"
  to: "false"
  test: test/remote/returning.test.ts
  name: "may amend"
- file: src/remote/branches.ts
  from: "!used.has(branch) && "
  to: ""
  test: test/remote/returning.test.ts
  name: "may amend"
- file: src/remote/mirror.ts
  from: " && one.queue.url === connection.address.url"
  to: ""
  test: test/remote/returning.test.ts
  name: "followed by itself"
- file: src/remote/deliver.ts
  from: "isWhole && !stranded"
  to: "isWhole"
  test: test/remote/returning.test.ts
  name: "cannot leave a worker"
- file: src/remote/reclaim.ts
  from: "{ wait: true }"
  to: "{ wait: false }"
  test: test/remote/faults.test.ts
  name: "had half removed"
- file: src/sweep/facts.ts
  from: "if (tree.head !== base) return;"
  to: "if (tree.head !== base && !borrowed) return;"
  test: test/remote/returning.test.ts
  name: "cannot leave a worker"
- file: src/inspect/in-the-way.ts
  from: "submodules.has(folder)"
  to: "false"
  test: test/land/land.test.ts
  name: "a submodule that is checked out becomes"
- file: src/inspect/in-the-way.ts
  from: "names.includes('.git') ? [file]"
  to: "names.includes('.git') ? []"
  test: test/land/land.test.ts
  name: "git overlooks"
- file: src/land/begin-merge.ts
  from: "if (hidden.length > 0)"
  to: "if (false)"
  test: test/land/land.test.ts
  name: "undoes no hidden edit"
- file: src/worktree/tree-record.ts
  from: ", ...more]"
  to: "]"
  test: test/land/land.test.ts
  name: "undoes no hidden edit"
- file: src/lifecycle/commit-work.ts
  from: "!fromTrunk?.has(file)"
  to: "true"
  test: test/land/land.test.ts
  name: "undoes no hidden edit"
- file: src/git/remote.ts
  from: "hooks: true"
  to: "hooks: false"
  test: test/batch/push.test.ts
  name: "the pre-push hook"
- file: src/git/remote.ts
  from: "where ? new"
  to: "false ? new"
  test: test/batch/push.test.ts
  name: "the pre-push hook"
- file: src/batch/moved.ts
  from: "head && head !== record.head"
  to: "false"
  test: test/batch/push.test.ts
  name: "a resumed run pushes"
- file: src/batch/after-lane.ts
  from: "!(await branchHead(repo.git, record.branch))"
  to: "false"
  test: test/batch/push.test.ts
  name: "a resumed run pushes"
- file: src/publish/destination.ts
  from: "if (stranded)"
  to: "if (false)"
  test: test/batch/push.test.ts
  name: "neither lands nor is pushed"
- file: src/land/chain.ts
  from: "if (stranded)"
  to: "if (false)"
  test: test/batch/push.test.ts
  name: "neither lands nor is pushed"
- file: src/remote/resume.ts
  from: "!pushed || !theirs || theirs === head"
  to: "true"
  test: test/remote/returning.test.ts
  name: "on the remote alone"
- file: src/remote/resume.ts
  from: "for (const record of results)"
  to: "for (const record of [])"
  test: test/remote/returning.test.ts
  name: "on the remote alone"
- file: src/inspect/in-the-way.ts
  from: "assumeUnchanged || skipWorktree || "
  to: ""
  test: test/land/land.test.ts
  name: "git overlooks"
- file: src/inspect/in-the-way.ts
  from: "(filters.get(file) ?? 'lfs') !== 'lfs'"
  to: "false"
  test: test/land/land.test.ts
  name: "git overlooks"
- file: src/land/begin-merge.ts
  from: "of submodules)"
  to: "of [])"
  test: test/land/land.test.ts
  name: "undoes no hidden edit"
- file: src/land/fix.ts
  from: ": leaked()"
  to: ": undefined"
  test: test/land/land.test.ts
  name: "undoes no hidden edit"
- file: src/git/remote.ts
  from: " && !treesDirOf(repo, repo.here.path)"
  to: ""
  test: test/batch/push.test.ts
  name: "never that of an agent"
- file: src/batch/moved.ts
  from: "[record] : attempts"
  to: "[record] : []"
  test: test/batch/push.test.ts
  name: "the attempt that landed"
- file: src/land/queue.ts
  from: "...(group?.record ? [group.record] : [])"
  to: ""
  test: test/batch/push.test.ts
  name: "the attempt that landed"
- file: src/remote/queued-run.ts
  from: "run.push || "
  to: ""
  test: test/remote/returning.test.ts
  name: "on the remote alone"
- file: src/lane/check.ts
  from: "if (!(await repair())) return result;"
  to: "return result;"
  test: test/worktree/dependencies/sharing.test.ts
  name: "during which a shared file is written to"
- file: src/worktree/dependencies/snapshots.ts
  from: "if (suspects.length === 0) return [];"
  to: "return [];"
  test: test/worktree/dependencies/sharing.test.ts
  name: "a write through a link reaches neither"
- file: src/inspect/walk.ts
  from: "isShared ? mtimeMs : ctimeMs"
  to: "ctimeMs"
  test: test/worktree/dependencies/sharing.test.ts
  name: "linking changes neither"
- file: src/sweep/snapshots.ts
  from: "one.users.every((user) => leaving.includes(user))"
  to: "true"
  test: test/worktree/dependencies/sharing.test.ts
  name: "the sweep drops a snapshot"
- file: src/lifecycle/prepare.ts
  from: "tree.base?.source === 'pull-request'"
  to: "false"
  test: test/worktree/git-setup.test.ts
  name: "post-checkout runs as for"
- file: src/batch/moved.ts
  from: "!lacksCheck(record) ||"
  to: "true ||"
  test: test/lane/results.test.ts
  name: "is checked again before it is pushed"
- file: src/batch/after-lane.ts
  from: "unsaved.length > 0"
  to: "false"
  test: test/lane/results.test.ts
  name: "is checked again before it is pushed"
- file: src/lane/verified.ts
  from: "head === record.head"
  to: "true"
  test: test/lane/results.test.ts
  name: "needs a check, a clean tree"
- file: src/lane/work.ts
  from: "recorder.record.is_unlisted"
  to: "false"
  test: test/lane/results.test.ts
  name: "what a killed check had edited"
- file: src/sweep/prune.ts
  from: "whyMerged(mergeOf(head))"
  to: "true"
  test: test/lane/results.test.ts
  name: "a pin brings back"
- file: src/session/database.ts
  from: "isDamaged(candidate, hadOne))"
  to: "false)"
  test: test/lane/results.test.ts
  name: "of the database is reported"
- file: src/lifecycle/adopt-tree.ts
  from: "await refuseIfInUse(tree);"
  to: ""
  test: test/lifecycle/adopt.test.ts
  name: "in use by"
- file: src/lifecycle/adopt-tree.ts
  from: "await refuseIfUnmovable(workspace, tree, scan);"
  to: ""
  test: test/lifecycle/adopt.test.ts
  name: "it has submodules"
- file: src/lifecycle/adopt-tree.ts
  from: "replaceLock(adminDir, stale, lock)"
  to: "true"
  test: test/crash/adopt.test.ts
  name: "at any step: kill"
- file: src/lane/visit.ts
  from: "holdWhileAlive(tree.adminDir, reason)"
  to: "Promise.resolve(() => {})"
  test: test/cli/exec.test.ts
  name: "the tree is held"
- file: src/gateway/live-session.ts
  from: "keepTree || this.#keepsTree"
  to: "keepTree"
  test: test/tui/visits.test.ts
  name: "that an exit would remove"
- file: src/checkpoint/change.ts
  from: "blockers.length > 0"
  to: "false"
  test: test/follow-up/sync.test.ts
  name: "an ignored file that clashes"
- file: src/checkpoint/capture.ts
  from: "mayBeSecret(file) ||"
  to: ""
  test: test/follow-up/send.test.ts
  name: "writes a message in the repository"
- file: src/checkpoint/turns.ts
  from: "steps.filter(wasThere)"
  to: "steps.filter(() => false)"
  test: test/checkpoint/undo.test.ts
  name: "only stopped ignoring"
- file: src/land/sync.ts
  from: "!(await isShared())"
  to: "true"
  test: test/follow-up/sync.test.ts
  name: "rewrites pushed commits only when asked"
- file: src/lane/record.ts
  from: " && !checked_with"
  to: ""
  test: test/follow-up/send.test.ts
  name: "check runs on the tree as it is"
- file: src/land/put-back.ts
  from: " % BLOCK !== 0"
  to: " < 0"
  test: test/crash/landing.test.ts
  name: "has edited since the kill"
- file: src/land/put-back.ts
  from: " || (await isCutShort())"
  to: ""
  test: test/crash/landing.test.ts
  name: "while git writes a file"
- file: src/land/trunk-health.ts
  from: "if (!mayWait && !this.#known.has(failed.command))"
  to: "if (false)"
  test: test/land/batches.test.ts
  name: "a red trunk blames no lane"
- file: src/remote/queued-run.ts
  from: "isSpent && rounds"
  to: "false && rounds"
  test: test/remote/returning.test.ts
  name: "is deleted once the run is through"
- file: src/sandbox/git-view.ts
  from: " && !(await isHeld(commandsFolder(adminDir)))"
  to: ""
  test: test/sandbox/local.test.ts
  name: "refs of a running lane"
- file: src/sandbox/git-view.ts
  from: "if (strayCommit)"
  to: "if (false)"
  test: test/sandbox/conformance.test.ts
  name: "each keep their own work"
- file: src/sandbox/git-view.ts
  from: "hasCommands(adminDir) || stamp"
  to: "stamp"
  test: test/sandbox/local.test.ts
  name: "killed just after a switch"
- file: src/sandbox/git-view.ts
  from: "!wasIdle && head && !published"
  to: "head && !published"
  test: test/sandbox/local.test.ts
  name: "put on trunk from outside"
- file: src/land/advance.ts
  from: "isConfined(place) ? [] : place"
  to: "place"
  test: test/sandbox/local.test.ts
  name: "a landing leaves alone"
- file: src/sweep/branches.ts
  from: "if (!used.has(repo.branchPrefix + name))"
  to: "if (false)"
  test: test/sweep/in-use.test.ts
  name: "has switched to another"
- file: src/land/chain.ts
  from: "await refuseIfLedAstray(options, lane, combining);"
  to: ""
  test: test/land/head-moves.test.ts
  name: "takes back"
- file: src/follow-up/continue.ts
  from: "!isTrunk && "
  to: ""
  test: test/sandbox/local.test.ts
  name: "switched to trunk"
- file: src/sandbox/backends/mirror.ts
  from: "if (untaken.length === 0) return;"
  to: "return;"
  test: test/sandbox/backends.test.ts
  name: "edits made here meanwhile"
- file: src/sandbox/backends/ssh.ts
  from: "if (left.length === 0) {"
  to: "if (true) {"
  test: test/sandbox/backends.test.ts
  name: "an unfinished rebase"
- file: src/sweep/remove.ts
  from: "options.rules.occasion === 'sweep' && (await isLocked(workspace.repo, 'land'))"
  to: "false"
  test: test/land/history.test.ts
  name: "no sweep takes one while it lands"
- file: src/pull-requests/news.ts
  from: "forge.canWrite(comment)"
  to: "true"
  test: test/pull-requests/follow.test.ts
  name: "reach no agent"
- file: src/pull-requests/labelled.ts
  from: "await forge.canWrite(labelling)"
  to: "true"
  test: test/pull-requests/follow.test.ts
  name: "only if a writer gave it"
- file: src/pull-requests/round.ts
  from: "!(await this.#hasOthersWork())"
  to: "true"
  test: test/pull-requests/follow.test.ts
  name: "neither pushed nor lost"
- file: src/pull-requests/take-in.ts
  from: "await isOursToReplace(workspace, lane, tip)"
  to: "true"
  test: test/pull-requests/publish.test.ts
  name: "is taken in before a push"
- file: src/forge/locate.ts
  from: ".filter((host) => serves(host, site))"
  to: ""
  test: test/forge/requests.test.ts
  name: "draws a token to another host"
- file: src/dashboard/access.ts
  from: "if (!isOurs || "
  to: "if ("
  test: test/dashboard/server.test.ts
  name: "the token becomes a strict cookie"
- file: src/dashboard/server.ts
  from: "admission === 'key' || "
  to: "admission === 'key' || admission === 'cookie' || "
  test: test/dashboard/server.test.ts
  name: "the token becomes a strict cookie"
- file: src/lane/version.ts
  from: "files ?? head]"
  to: "head]"
  test: test/dashboard/server.test.ts
  name: "an action on a lane that has changed"
- file: src/land/land.ts
  from: "await options.beforeLanding?.();"
  to: ""
  test: test/dashboard/actions.test.ts
  name: "a lane that changes while its landing waits"
- file: src/lane/requests.ts
  from: "id !== undefined && id !== question.id"
  to: "false"
  test: test/dashboard/actions.test.ts
  name: "a task goes on when the dashboard has closed"
- file: src/sweep/preview.ts
  from: ".version !== version)"
  to: ".version === '')"
  test: test/dashboard/screens.test.ts
  name: "Disk: a prune does only"
- file: src/messaging/messages.ts
  from: "!isAllowed(this.#shared, settings, user.id)"
  to: "!isAllowed"
  test: test/messaging/conformance.test.ts
  name: "a button counts only"
- file: src/platforms/telegram.ts
  from: "isMatch ? 'code' : span.style"
  to: "span.style"
  test: test/messaging/conformance.test.ts
  name: "a long answer is split"
- file: src/messaging/connection.ts
  from: "letGo ??= await this.#lock();"
  to: ""
  test: test/messaging/gateway.test.ts
  name: "two profiles cannot run one bot"
- file: src/session/turns.ts
  from: "instr(content, turns.prompt) > 0"
  to: "0"
  test: test/messaging/gateway.test.ts
  name: "a turn during which the gateway died"
- file: src/agent/web/address-rules.ts
  from: "if (!refused) return"
  to: "if (refused !== null) return"
  test: test/web/extract.test.ts
  name: "refuses private addresses"
- file: src/agent/web/browser.ts
  from: "proxy: { server: guard.url, bypass: '<-loopback>' },"
  to: ""
  test: test/web/browser.test.ts
  name: "keeps a public page from private addresses"
- file: src/agent/tools/web.ts
  from: "webAddress(url, hide)"
  to: "webAddress(url, redact)"
  test: test/web/extract.test.ts
  name: "carries no secret away"
- file: src/agent/images.ts
  from: " || hashOnce('sha256', bytes) !== hash"
  to: ""
  test: test/agent/images.test.ts
  name: "text cannot have a file sent"
- file: src/agent/tools/table.ts
  from: "result.output.length > MAX_SCRIPT_CHARS"
  to: "false"
  test: test/agent/execute-code.test.ts
  name: "whole, or not at all"
- file: src/extension/own-skills.ts
  from: "  if (theirs)"
  to: "  if (false)"
  test: test/extension/own-skills.test.ts
  name: "it cannot touch the user"
- file: src/land/begin-merge.ts
  from: " && (await readState()) === begun"
  to: ""
  test: test/batch/limits.test.ts
  name: "echo half"
- file: src/lifecycle/leave-later.ts
  from: "rules: rulesFor(workspace, 'exit')"
  to: "rules: rulesFor(workspace, 'discard')"
  test: test/lifecycle/leave-later.test.ts
  name: "stays if it has an edit"
- file: src/worktree/dependencies/used-installs.ts
  from: "!isAsStamped(stats, stamps.get(name))"
  to: "!stamps.has(name)"
  test: test/worktree/dependencies/runs.test.ts
  name: "hands its install on"
- file: src/worktree/dependencies/place.ts
  from: "await verifySnapshot(repo, snapshot, linked);"
  to: ";"
  test: test/worktree/dependencies/runs.test.ts
  name: "reaches no later tree"
- file: src/worktree/dependencies/used-installs.ts
  from: "stats.mode !== mode"
  to: "false"
  test: test/worktree/dependencies/runs.test.ts
  name: "hands its install on"
- file: src/worktree/dependencies/read-install.ts
  from: "lstatIfAny(from)?.mtimeMs === mtimeMs"
  to: "true"
  test: test/worktree/dependencies/runs.test.ts
  name: "installed during a run"
- file: src/lifecycle/leave-later.ts
  from: "changed.length === 0 && others === ''"
  to: "changed.length === 0"
  test: test/lifecycle/leave-later.test.ts
  name: "a new file"
- file: src/inspect/raw-entries.ts
  from: "sizes[oids.length] ?? 0"
  to: "0"
  test: test/crash/groups.test.ts
  name: "other threads"
