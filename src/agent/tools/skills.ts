import * as z from 'zod/mini';
import { MAX_SKILL_CHARS } from '../../config/limits.js';
import { defineTool, described, type Tool } from './tool.js';

export const skillView: Tool = defineTool({
  name: 'skill_view',
  toolset: 'skills',
  needs: 'viewSkill',
  description: "Reads a skill's instructions, or a file that comes with it.",
  schema: z.object({
    name: z.string(),
    file_path: described(z.optional(z.string()), "A path in the skill's folder, such as references/api.md."),
  }),
  subject: 'name',
  mostChars: MAX_SKILL_CHARS + 10_000,
  run: ({ name, file_path }, { viewSkill }) => viewSkill?.(name, file_path || undefined) ?? 'There are no skills.',
});

export const skillsList: Tool = defineTool({
  name: 'skills_list',
  toolset: 'skills',
  needs: 'listSkills',
  description: 'Lists the skills as they are now, with whose each is.',
  schema: z.object({
    query: described(z.optional(z.string()), 'Only those with this text in their name or description.'),
  }),
  subject: 'query',
  run: async ({ query = '' }, { listSkills }) => (await listSkills?.(query))?.join('\n') || 'There is no such skill.',
});

export const skillManage: Tool = defineTool({
  name: 'skill_manage',
  toolset: 'skills',
  needs: 'manageSkill',
  description:
    'Writes and improves your own skills, which later sessions get. Save a method that took effort to find and will be ' +
    "needed again, and mend one that proved wrong. The user's skills cannot be changed.",
  schema: z.object({
    action: z.enum(['create', 'patch', 'write', 'archive']),
    name: z.string(),
    description: described(z.optional(z.string()), 'For create: when to use it.'),
    content: described(
      z.optional(z.string()),
      "For create, the instructions. For write, the file's text. For patch, the new text.",
    ),
    old_text: described(z.optional(z.string()), 'For patch: text that occurs once.'),
    file_path: described(z.optional(z.string()), 'For patch and write. By default, SKILL.md.'),
  }),
  subject: 'name',
  showsAction: true,
  run: (change, { manageSkill }) => manageSkill?.(change) ?? 'Skills cannot be changed here.',
});
