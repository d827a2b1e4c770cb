/**
 * The skills that agents write. They have a folder of their own, and nothing here touches any other. Nothing is deleted:
 * what is replaced or stale goes to `.archive/`.
 */
import fs from 'node:fs';
import path from 'node:path';
import type { SkillChange } from '../agent/tools/tool.js';
import { HermesError, messageOf } from '../base/errors.js';
import { exists, isInside, lstatIfAny, namesIn, readIfAny, realPath, writeAtomically } from '../base/files.js';
import { DAY_MS } from '../base/text.js';
import { type Home, privateFolder } from '../config/home.js';
import { MAX_SKILL_CHARS } from '../config/limits.js';
import type { Settings } from '../config/settings.js';
import { withMutex } from '../process/mutex.js';
import type { Redact } from '../process/secrets.js';
import { skillName } from './scope.js';
import { readSkillFile } from './skill-file.js';
import { ownSkillsFolder, type Skill, usageFile } from './skills.js';

const MOST_SKILLS = 100;
const MOST_FILES = 50;

const alone = <T>(home: Home, work: () => T): Promise<T> =>
  withMutex(path.join(privateFolder(home.dir, 'run'), 'locks', 'own-skills'), async () => work());

const archiveOf = (home: Home): string => path.join(ownSkillsFolder(home), '.archive');
const ownNames = (home: Home): string[] => namesIn(ownSkillsFolder(home)).filter((name) => !name.startsWith('.'));

function placeInArchive(home: Home, name: string): string {
  const folder = privateFolder(archiveOf(home), name);
  return path.join(folder, String(Math.max(0, ...namesIn(folder).map(Number).filter(Number.isInteger)) + 1));
}

function textAfter({ action, name, description, content, old_text }: SkillChange, old: string | undefined): string {
  if (content === undefined) throw new Error(`${action} needs "content".`);
  if (action === 'write') return content;
  if (action === 'create') {
    if (/^\s*---\n/.test(content)) return content;
    if (!description) throw new Error('create needs "description".');
    return `---\nname: ${name}\ndescription: ${JSON.stringify(description)}\n---\n\n${content}\n`;
  }
  const found = old_text && old ? old.split(old_text).length - 1 : 0;
  if (found !== 1) throw new Error(`"old_text" must occur once, and occurs ${found} times.`);
  return (old ?? '').replace(old_text ?? '', () => content);
}

/** `skills` are all that the session has. Returns what was done. */
export function changeSkill(home: Home, given: SkillChange, skills: readonly Skill[], redact: Redact): Promise<string> {
  const change = { ...given, name: skillName(given.name) };
  const { action, name, file_path } = change;
  const dir = path.join(ownSkillsFolder(home), name);
  const theirs = skills.find((skill) => skill.name === name && skill.source !== 'agent');
  if (!name || name.length > 64) throw new Error('A name has 1 to 64 letters, digits and dashes.');
  if (theirs)
    throw new Error(
      `The skill ${name} is the ${theirs.source}'s, so you cannot change it. Tell the user what you would change.`,
    );
  return alone(home, () => {
    if (exists(dir) === (action === 'create'))
      throw new Error(exists(dir) ? `You have a skill ${name} already. Patch it.` : `You have no skill ${name}.`);
    if (action === 'archive') {
      fs.renameSync(dir, placeInArchive(home, name));
      return `Archived ${name}.`;
    }
    if (action === 'create' && ownNames(home).length >= MOST_SKILLS)
      throw new Error(`You have ${MOST_SKILLS} skills. Archive one first.`);
    const file = path.resolve(dir, (action !== 'create' && file_path) || 'SKILL.md');
    if (!isInside(path.join(realPath(ownSkillsFolder(home)), name), realPath(file)) || file === dir)
      throw new Error(`${file_path} is outside the skill.`);
    if (exists(dir) && !exists(file) && fs.readdirSync(dir, { recursive: true }).length >= MOST_FILES)
      throw new Error(`A skill may have ${MOST_FILES} files.`);
    const text = redact(textAfter(change, readIfAny(file)));
    if (text.length > MAX_SKILL_CHARS) throw new Error(`A file may have ${MAX_SKILL_CHARS} characters.`);
    if (path.relative(dir, file).toLowerCase() === 'skill.md') checkSkillText(home, name, text);
    if (exists(dir)) fs.cpSync(dir, placeInArchive(home, name), { recursive: true });
    privateFolder(path.dirname(file));
    writeAtomically(file, text, { durable: true });
    return `Saved ${path.relative(dir, file)} of the skill ${name}.`;
  });
}

function checkSkillText(home: Home, name: string, text: string): void {
  const file = path.join(privateFolder(ownSkillsFolder(home), '.draft'), 'SKILL.md');
  fs.writeFileSync(file, text);
  try {
    const read = readSkillFile(file);
    if (read.name !== name) throw new Error(`its front matter must have "name: ${name}"`);
  } catch (error) {
    throw new Error(`Nothing was saved, since ${messageOf(error)}.`);
  } finally {
    fs.rmSync(file);
  }
}

export interface SkillUse {
  name: string;
  uses: number;
  /** ISO 8601: when it was last used or changed. */
  active_at: string;
}

function useOf(home: Home, name: string): SkillUse {
  const [dir, used] = [path.join(ownSkillsFolder(home), name), lstatIfAny(usageFile(home, name))];
  const times = ['', ...namesIn(dir)].map((file) => lstatIfAny(path.join(dir, file))?.mtimeMs ?? 0);
  return { name, uses: used?.size ?? 0, active_at: new Date(Math.max(used?.mtimeMs ?? 0, ...times)).toISOString() };
}

/** The curator. It archives those that nobody has used or changed for long, unless the config loads them. */
export function curateSkills(
  home: Home,
  { skills }: Settings,
  dryRun = false,
): Promise<{ archived: SkillUse[]; kept: SkillUse[] }> {
  const isStale = ({ name, active_at }: SkillUse): boolean =>
    skills.archiveAfterDays > 0 &&
    Date.now() - Date.parse(active_at) > skills.archiveAfterDays * DAY_MS &&
    !skills.autoLoad.map(skillName).includes(name);
  return alone(home, () => {
    const all = ownNames(home).map((name) => useOf(home, name));
    const archived = all.filter(isStale);
    for (const { name } of dryRun ? [] : archived)
      fs.renameSync(path.join(ownSkillsFolder(home), name), placeInArchive(home, name));
    return { archived, kept: all.filter((one) => !archived.includes(one)) };
  });
}

/** Brings back its newest archived copy. What is there now takes that copy's place as the newest. */
export function restoreSkill(home: Home, wanted: string): Promise<{ name: string; path: string }> {
  const name = skillName(wanted);
  const [dir, copies] = [path.join(ownSkillsFolder(home), name), path.join(archiveOf(home), name)];
  return alone(home, () => {
    const newest = Math.max(0, ...(name ? namesIn(copies) : []).map(Number).filter(Number.isInteger));
    if (newest === 0) throw new HermesError('not-found', `No skill "${wanted}" has been archived.`);
    if (exists(dir)) fs.renameSync(dir, placeInArchive(home, name));
    fs.renameSync(path.join(copies, String(newest)), dir);
    fs.utimesSync(dir, new Date(), new Date());
    return { name, path: dir };
  });
}
