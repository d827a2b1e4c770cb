/** One SKILL.md, as agentskills.io specifies it. Like other agents, we forgive what is only cosmetic. */

import path from 'node:path';
import { isRecord } from '../agent/messages.js';
import { readSettingsFile } from '../base/files.js';
import { MAX_SKILL_CHARS } from '../config/limits.js';
import { parseYaml } from '../config/yaml-document.js';
import { skillName } from './scope.js';

export interface SkillFile {
  name: string;
  description: string;
  body: string;
  /** Hermes Agent's `platforms` names other systems only. */
  isForeign: boolean;
  /** Claude Code's `disable-model-invocation`: only the user may call it up. */
  isManual: boolean;
}

const MOST_NAME = 64;
const MOST_DESCRIPTION = 1024;

/** `description: Use it when: …` and `argument-hint: [a] [b]` are not YAML, but they are common, and are meant as text. */
function parseFront(file: string, front: string): unknown {
  const mended = front.replace(
    /^([\w-]+):[ \u00a0]+([^\s|>].*(?:\n[ \t]+\S.*)*)/gm,
    (entry, key: string, text: string) => {
      const asText = `${key}: ${JSON.stringify(text.trim())}`;
      try {
        // YAML would cut "see issue #12" short.
        const isText = /^description$/i.test(key) && /^[^"']/.test(text);
        return !isText && isRecord(parseYaml(file, entry).data()) ? entry : asText;
      } catch {
        return asText;
      }
    },
  );
  return parseYaml(file, mended, 2).data();
}

/** Throws what is wrong with it. */
export function readSkillFile(file: string): SkillFile {
  const [, front, body = ''] =
    /^\s*---[ \t]*\n([\s\S]*?)^---[ \t]*$([\s\S]*)/my.exec(readSettingsFile(file) ?? '') ?? [];
  const data = front === undefined ? undefined : parseFront(file, front);
  if (!isRecord(data)) throw new Error('it does not start with a name and a description between two lines of ---');
  const fields = new Map(Object.entries(data).map(([key, value]) => [key.toLowerCase(), value]));
  const line = (key: string): string =>
    typeof (fields.get(key) ?? {}) === 'object' ? '' : String(fields.get(key)).replace(/\s+/g, ' ').trim();
  const name = skillName(line('name') || path.basename(path.dirname(file)));
  if (!name || name.length > MOST_NAME)
    throw new Error(`its name must have 1 to ${MOST_NAME} letters, digits and dashes`);
  if (!line('description')) throw new Error('it has no description');
  if (body.length > MAX_SKILL_CHARS) throw new Error(`it is longer than the limit of ${MAX_SKILL_CHARS} characters`);
  const platforms: string[] =
    String(fields.get('platforms') ?? '')
      .toLowerCase()
      .replace('macos', 'darwin')
      .match(/\w+/g) ?? [];
  return {
    name,
    description: line('description').slice(0, MOST_DESCRIPTION).toWellFormed(),
    body: body.trim(),
    isForeign: platforms.length > 0 && !platforms.includes(process.platform),
    isManual: /^true$/i.test(line('disable-model-invocation')),
  };
}
