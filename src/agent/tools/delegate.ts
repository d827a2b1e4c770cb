import * as z from 'zod/mini';
import { defineTool, described, type Tool } from './tool.js';

export const delegate: Tool = defineTool({
  name: 'delegate',
  toolset: 'delegation',
  needs: 'delegate',
  description:
    'Gives tasks to child agents, which work at the same time, each in a new git worktree made from your last commit. ' +
    'A child sees only its task, and none of your uncommitted changes. Each hands back an answer and a branch, which ' +
    'you review and merge. Use it for large parts that do not depend on each other.',
  schema: z.object({
    tasks: described(
      z.array(z.string().check(z.refine((task) => task.trim() !== ''))).check(z.minLength(1)),
      'One whole task for each child.',
    ),
  }),
  subject: 'tasks',
  async run({ tasks }, context, signal) {
    const results = (await context.delegate?.(tasks, signal)) ?? [];
    return results.map((result) => JSON.stringify(result)).join('\n');
  },
});
