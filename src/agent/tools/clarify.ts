import * as z from 'zod/mini';
import { defineTool, described, type Tool } from './tool.js';

const MOST_CHOICES = 9;

export const clarify: Tool = defineTool({
  name: 'clarify',
  toolset: 'clarify',
  needs: 'ask',
  description: 'Asks the user a question, and waits for the answer. Use it only where a wrong guess would be costly.',
  schema: z.object({
    question: z.string().check(z.minLength(1)),
    choices: described(z.optional(z.array(z.string())), 'Answers to offer. The user may give another.'),
  }),
  subject: 'question',
  async run({ question, choices = [] }, { ask, redact }, signal) {
    const answer = await ask?.({ text: redact(question), choices: choices.slice(0, MOST_CHOICES).map(redact) }, signal);
    return answer === undefined
      ? 'Nobody answered. Make a reasonable choice, and say what you chose.'
      : `The user answered: ${answer}`;
  },
});
