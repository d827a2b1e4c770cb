import * as z from 'zod/mini';
import { NOTE_TARGETS } from './targets.js';
import { defineTool, described, type Tool } from './tool.js';

export const memory: Tool = defineTool({
  name: 'memory',
  toolset: 'memory',
  needs: 'remember',
  description:
    'Keeps short notes for later sessions. Save only what will still be true and useful then, and no secret. ' +
    'Room is limited, and other agents write here too.',
  schema: z.object({
    action: z.enum(['add', 'replace', 'remove', 'read']),
    target: described(
      z.optional(z.enum(NOTE_TARGETS)),
      'repo: about this repository, for all its trees. user: about the user. memory, the default: anything else.',
    ),
    content: described(z.optional(z.string()), 'The new note, to add or replace.'),
    old_text: described(
      z.optional(z.string()),
      'Text that only one note has. The whole lines that hold it are replaced or removed, and its other lines stay.',
    ),
  }),
  subject: 'content',
  run: ({ target = 'memory', ...change }, { remember }) => remember?.({ ...change, target }) ?? 'There is no memory.',
});
