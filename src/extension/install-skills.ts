/** Skills from git sources. They are fetched beside the user's own, and join those only once the user has seen them. */
import fs from 'node:fs';
import path from 'node:path';
import { HermesError, messageOf } from '../base/errors.js';
import { deleteFolder, exists } from '../base/files.js';
import { firstFew, printable } from '../base/text.js';
import { type Home, privateFolder } from '../config/home.js';
import type { Settings } from '../config/settings.js';
import { copyPackage, fetchSource, originOf } from './plugins/source.js';
import { skillName } from './scope.js';
import { type Skill, skillsOn } from './skills.js';

export interface OfferedSkill {
  name: string;
  description: string;
  source: string;
}

interface Fetching {
  home: Home;
  ref?: string;
  signal?: AbortSignal;
  warn(message: string): void;
}

async function withSource<T>(
  source: string,
  { home, ref, signal, warn }: Fetching,
  use: (skills: Skill[], scratch: string) => Promise<T>,
): Promise<T> {
  const origin = originOf(source, ref);
  const scratch = fs.mkdtempSync(path.join(privateFolder(home.dir, 'run'), 'skills-'));
  try {
    const { from } = await fetchSource(origin, scratch, signal).catch((cause: unknown) => {
      signal?.throwIfAborted();
      throw new HermesError('failed', `Cannot use ${origin.source}: ${messageOf(cause).replace(/\.$/, '')}.`, {
        cause,
      });
    });
    const shelves = ['', '.claude/skills', '.agents/skills'].map((dir) => path.join(from, dir));
    const found = await Promise.all(
      shelves.map((dir) => skillsOn({ source: 'user', dir, fence: from, depth: 4, mayBeSkill: true }, warn)),
    );
    return await use(found.flat(), scratch);
  } finally {
    await deleteFolder(scratch);
  }
}

/** With no `source`, those of `skills.sources`. */
export async function browseSkills(
  source: string | undefined,
  settings: Settings,
  fetching: Fetching,
): Promise<OfferedSkill[]> {
  const sources = source === undefined ? settings.skills.sources : [source];
  if (sources.length === 0)
    throw new HermesError('usage', 'Name a source, such as anthropics/skills.', {
      hint: 'Or list some under skills.sources in the config.',
    });
  const lists = sources.map((one) =>
    withSource(one, fetching, async (skills) =>
      skills.map(({ name, description }) => ({ name, description, source: one })),
    ),
  );
  return (await Promise.all(lists)).flat();
}

/** Its whole instructions, since an agent will follow them, and the names of its other files. The lines are safe to print. */
function describe({ name, description, body }: Skill, dir: string): string[] {
  const files = (fs.readdirSync(dir, { recursive: true }) as string[]).filter((file) => !/^skill\.md$/i.test(file));
  const text = [
    `The skill ${name}: ${description}`,
    body.replace(/^/gm, '  '),
    `Its other files: ${firstFew(files.sort(), 50) || 'none'}.`,
  ];
  return printable(text.join('\n')).split('\n');
}

/** Returns the names of those that `agree` said yes to. A source with several skills needs `names`. */
export function installSkills(
  source: string,
  names: readonly string[],
  { agree, ...fetching }: Fetching & { agree(shown: string[]): Promise<boolean> },
): Promise<string[]> {
  return withSource(source, fetching, async (skills, scratch) => {
    const has =
      firstFew(
        skills.map(({ name }) => name),
        20,
      ) || 'none';
    if (names.length === 0 && skills.length !== 1)
      throw new HermesError('usage', `Name the skills to install. ${source} has: ${has}.`);
    const wanted = (names.length > 0 ? [...new Set(names.map(skillName))] : [skills[0]?.name]).map((name) => {
      const skill = skills.find((one) => one.name === name);
      if (!skill) throw new HermesError('not-found', `${source} has no skill "${name}". It has: ${has}.`);
      const place = path.join(fetching.home.dir, 'skills', skill.name);
      if (exists(place))
        throw new HermesError('exists', `${place} is there already. Nothing was installed.`, {
          hint: 'Move it away first.',
        });
      return { skill, place, copy: path.join(privateFolder(scratch, 'copies'), skill.name) };
    });
    const installed: string[] = [];
    for (const { skill, place, copy } of wanted) {
      for (const name of copyPackage(path.dirname(skill.file), copy))
        fetching.warn(`Left out ${name}, which is no file inside the skill.`);
      if (!(await agree(describe(skill, copy)))) continue;
      privateFolder(path.dirname(place));
      fs.renameSync(copy, place);
      installed.push(skill.name);
    }
    return installed;
  });
}
