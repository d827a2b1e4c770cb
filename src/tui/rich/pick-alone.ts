/** The session's picker for a command that has no session. It draws on stderr, since a shell is reading stdout. */
import { showLive } from '../../print/output.js';
import { StdinBuffer, truncateToWidth } from '../library.js';
import type { Choice } from '../view.js';
import { Picker } from './picker.js';

const MOST_ROWS = 12;

/** `undefined` if the user backs out. stdin and stderr are a terminal. */
export function pickAlone<T extends Choice>(title: string, choices: readonly T[]): Promise<T | undefined> {
  const { stdin, stderr } = process;
  const keys = new StdinBuffer();
  const read = (text: string): void => keys.process(text);
  return new Promise((resolve) => {
    let isOver = false;
    const picker = new Picker(title, choices, (choice) => {
      isOver = true;
      keys.destroy();
      stdin.off('data', read).setRawMode(false).pause();
      showLive(stderr, []);
      resolve(choice);
    });
    const draw = (): void => {
      const room = Math.max(1, Math.min(MOST_ROWS, (stderr.rows || 24) - 3));
      const lines = picker.draw(room).map((line) => truncateToWidth(line, (stderr.columns || 80) - 1, '…'));
      if (!isOver) showLive(stderr, lines);
    };
    keys.on('data', (key) => {
      if (!isOver) picker.onKey(key);
      draw();
    });
    stdin.setRawMode(true).setEncoding('utf8').on('data', read);
    draw();
  });
}
