/** Finds the skills of the repository, the user, the enabled plugins and the agent, in that order of precedence. */
import fs from 'node:fs';
import path from 'node:path';
import { HermesError, messageOf } from '../base/errors.js';
import { isInside, namesIn, readSettingsFile, realPath, unlessMissing } from '../base/files.js';
import { firstFew } from '../base/text.js';
import { type Home, privateFolder, withoutTilde } from '../config/home.js';
import { enabledPlugins } from './plugins/installed.js';
import type { Plugin } from './plugins/package.js';
import { type Scope, skillName } from './scope.js';
import type { SkillFile } from './skill-file.js';

export interface Skill extends SkillFile {
  source: 'repository' | 'user' | 'plugin' | 'agent';
  plugin?: string;
  /** Its SKILL.md. */
  file: string;
  /** No link of the skill's may lead out of this. */
  fence: string;
}

interface Shelf extends Pick<Skill, 'source' | 'plugin'> {
  dir: string;
  /** The user's own skills have none, since people link to them. */
  fence?: string;
  depth: number;
  /** `dir` itself. */
  mayBeSkill?: boolean;
}

const IN_PROJECT = ['.hermes/skills', '.agents/skills', '.claude/skills', 'skills'];
const DEPTH = 4;
const MOST_FOLDERS = 2000;
const MOST_FILES = 50;

export const ownSkillsFolder = (home: Home): string => path.join(home.dir, 'agent-skills');

/** It grows by a byte with each use, so that any number of processes can count at once. */
export const usageFile = (home: Home, name: string): string => path.join(ownSkillsFolder(home), '.usage', name);

/** For the curator. A use that cannot be noted is no reason to fail. */
export function noteUse<T extends Skill>(home: Home, skill: T): T {
  if (skill.source !== 'agent') return skill;
  try {
    privateFolder(path.dirname(usageFile(home, skill.name)));
    fs.appendFileSync(usageFile(home, skill.name), '.');
  } catch {
    // At worst it is archived too early, and can be restored.
  }
  return skill;
}

export const shelfOf = ({ name, root }: Pick<Plugin, 'name' | 'root'>): Shelf => ({
  source: 'plugin',
  plugin: name,
  dir: path.join(root, 'skills'),
  fence: root,
  depth: 1,
});

const isFolder = (file: string): boolean =>
  unlessMissing(() => fs.statSync(file, { throwIfNoEntry: false }))?.isDirectory() === true;
const isWanted = (name: string): boolean => !name.startsWith('.') && name !== 'node_modules';

export async function skillsOn(
  { dir: top, fence, depth, mayBeSkill, ...origin }: Shelf,
  warn: Scope['warn'],
): Promise<Skill[]> {
  const skills: Skill[] = [];
  const queue = [{ dir: top, level: 0 }];
  for (const [at, { dir, level }] of queue.entries()) {
    if (at > MOST_FOLDERS) {
      warn(`Only the first ${MOST_FOLDERS} folders of ${top} were searched for skills.`);
      break;
    }
    try {
      if (level > 0 && !fs.existsSync(dir)) throw new Error('it is a link that leads nowhere');
      if (!isFolder(dir)) continue;
      if (fence && !isInside(fence, realPath(dir))) throw new Error(`it links out of ${fence}`);
      const names = namesIn(dir).sort();
      const name = (level > 0 || mayBeSkill) && names.find((one) => one.toLowerCase() === 'skill.md');
      if (name) {
        const file = path.join(dir, name);
        if (fence && !isInside(fence, realPath(file))) throw new Error(`it links out of ${fence}`);
        skills.push({
          ...(await import('./skill-file.js')).readSkillFile(file),
          ...origin,
          file,
          fence: fence ?? '/',
        });
      } else if (level < depth) {
        const folders = fs
          .readdirSync(dir, { withFileTypes: true })
          .filter((one) => !one.isFile() && isWanted(one.name));
        queue.push(
          ...folders
            .map(({ name: one }) => one)
            .sort()
            .map((one) => ({ dir: path.join(dir, one), level: level + 1 })),
        );
      }
    } catch (error) {
      warn(`Skipped the skill ${dir}: ${messageOf(error).replace(/\.$/, '')}.`);
    }
  }
  return skills;
}

/** Sorted by name. `onHidden` is told of each that another of its name wins over. */
export async function findSkills(scope: Scope, onHidden?: (hidden: Skill, by: Skill) => void): Promise<Skill[]> {
  const { home, settings, projects, warn } = scope;
  if (settings.isSafeMode) return [];
  const own = ['skills', '~/.agents/skills', ...settings.skills.externalDirs].map((dir) =>
    path.resolve(home.dir, withoutTilde(dir)),
  );
  const shelves: Shelf[] = [
    ...[...new Set(projects)]
      .flatMap((fence) =>
        IN_PROJECT.map((dir): Shelf => ({ source: 'repository', dir: path.join(fence, dir), fence, depth: DEPTH })),
      )
      .filter(({ dir }) => !own.includes(dir)),
    ...own.map((dir): Shelf => ({ source: 'user', dir, depth: DEPTH })),
    ...(await enabledPlugins(home, warn)).map(shelfOf),
    { source: 'agent', dir: ownSkillsFolder(home), fence: realPath(ownSkillsFolder(home)), depth: 1 },
  ];
  const disabled = settings.skills.disabled.map(skillName);
  const found = new Map<string, Skill>();
  for (const shelf of shelves) {
    // A tree has a copy of whatever is wrong in the main checkout.
    const isCopy = shelf.source === 'repository' && shelf.fence !== projects[0];
    for (const skill of await skillsOn(shelf, isCopy ? () => {} : warn)) {
      const earlier = found.get(skill.name);
      if (skill.isForeign || disabled.includes(skill.name)) continue;
      if (!earlier) found.set(skill.name, skill);
      else if (!isCopy && realPath(earlier.file) !== realPath(skill.file)) onHidden?.(skill, earlier);
    }
  }
  return [...found.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
}

export function skillNamed(skills: readonly Skill[], wanted: string): Skill {
  const skill = skills.find(({ name }) => name === skillName(wanted));
  if (skill) return skill;
  const names = firstFew(
    skills.map(({ name }) => name),
    10,
  );
  throw new HermesError('not-found', `There is no skill "${wanted}".${names && ` The skills: ${names}.`}`, {
    hint: 'See `hermes skills list`.',
  });
}

/** With the names of its other files, which the model may then ask for. */
export function instructionsOf({ name, file, body }: Skill): string {
  const dir = path.dirname(file);
  const files: string[] = [];
  const folders = [''];
  for (const folder of folders) {
    if (files.length + folders.length > 4 * MOST_FILES) break;
    for (const one of unlessMissing(() => fs.readdirSync(path.join(dir, folder), { withFileTypes: true })) ?? [])
      if (isWanted(one.name)) (one.isDirectory() ? folders : files).push(path.join(folder, one.name));
  }
  const others = files.filter((one) => one !== path.basename(file)).sort();
  const filled = body.replace(/\$\{(?:HERMES|CLAUDE)_SKILL_DIR\}/g, () => dir);
  return `# The skill ${name}\nIts relative paths begin at ${dir}.${others.length > 0 ? ` Its files: ${firstFew(others, MOST_FILES)}.` : ''}\n\n${filled}`;
}

export function fileOf({ name, file, fence }: Skill, wanted: string): string {
  const place = path.resolve(path.dirname(file), wanted);
  if (!isInside(path.dirname(file), place) || !isInside(fence, realPath(place)))
    throw new Error(`${wanted} is outside the skill ${name}.`);
  const text = readSettingsFile(place);
  if (text === undefined) throw new Error(`The skill ${name} has no file ${wanted}.`);
  return text;
}

/** Throws unless each skill that `-s` names is there. */
export async function checkSkills(scope: Omit<Scope, 'warn'>, names: readonly string[] = []): Promise<void> {
  const problems: string[] = [];
  const skills = names.length > 0 ? await findSkills({ ...scope, warn: (message) => problems.push(message) }) : [];
  for (const name of names) {
    try {
      skillNamed(skills, name);
    } catch (error) {
      const why = problems.find((problem) => problem.toLowerCase().includes(`/${name.toLowerCase()}:`));
      throw why ? new HermesError('config', why, { cause: error }) : error;
    }
  }
}

/** The skill that a prompt calls up, by its name or through aliases, each of which is followed once. */
export function calledBy(
  prompt: string,
  skills: readonly Skill[],
  aliases?: ReadonlyMap<string, string>,
): { skill?: Skill; task: string } {
  const [, word = '', task = ''] = /^\s*\/(\S+)\s*(.*)/s.exec(prompt) ?? [];
  const [name, rest] = [word.toLowerCase(), new Map(aliases)];
  const [skill, alias] = [skills.find((one) => one.name === name), rest.get(name)];
  if (skill || !alias) return { skill, task };
  rest.delete(name);
  return calledBy(`${alias} ${task}`.trim(), skills, rest);
}
