/** For a terminal that cannot move its cursor, or when the output is not one: a line prompt, and no control sequence. */

import { printLines } from '../print/output.js';
import type { Chat } from './chat/chat.js';
import { LineEditor } from './line-editor.js';
import type { Controls, View } from './view.js';

export function openPlainView(chat: Chat, controls: Controls): View {
  const editor = new LineEditor({
    onText: (text, isLiteral) => controls.send({ text, isLiteral }),
    onEnd: () => controls.leave('closed'),
  });
  let isDue = false;
  return {
    echoes: true,
    print: (lines) => editor.above(() => printLines(lines)),
    refresh() {
      if (isDue) return;
      isDue = true;
      setImmediate(() => {
        isDue = false;
        const question = chat.questions.open;
        editor.setPrompt(question ? `${question.prompt} ` : chat.isAtWork || chat.isSending || chat.task ? '' : '> ');
      });
    },
    get hasDraft() {
      return editor.draft !== '';
    },
    get unsent() {
      return [editor.draft];
    },
    close: async () => editor.close(),
  };
}
