import * as z from 'zod/mini';
import { MAX_SKILL_CHARS } from '../../config/limits.js';
import { defineTool, described, type Tool } from './tool.js';

export const skillView: Tool = defineTool({
  name: 'skill_view',
  toolset: 'skills',
  description: "Reads a skill's instructions, or a file that comes with it.",
  schema: z.object({
    name: z.string(),
    file_path: described(z.optional(z.string()), "A path in the skill's folder, such as references/api.md."),
  }),
  subject: 'name',
  mostChars: MAX_SKILL_CHARS + 10_000,
  run: ({ name, file_path }, { viewSkill }) => viewSkill?.(name, file_path || undefined) ?? 'There are no skills.',
});
