import * as z from 'zod/mini';
import { defineTool, described, type Tool } from './tool.js';

export const sendMessage: Tool = defineTool({
  name: 'send_message',
  toolset: 'messaging',
  needs: 'sendMessage',
  description:
    "Sends a message to one of the user's chats. Use it when asked to, and not for your answer to this turn.",
  schema: z.object({
    message: z.string().check(z.minLength(1)),
    target: described(z.optional(z.string()), 'A platform, or PLATFORM:CHAT_ID. By default, the home channel.'),
  }),
  subject: 'target',
  run: async ({ message, target }, context) => (await context.sendMessage?.(message, target)) ?? 'There is no chat.',
});
