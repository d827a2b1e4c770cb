import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { decodeText } from '../../base/files.js';
import { chosenEditor, editorCommand } from '../../process/editor.js';

/** Opens the text in the user's editor. `isDone`: that exited without an error. If the session has ended meanwhile, the file stays. */
export async function editElsewhere(
  text: string,
  hasEnded: () => boolean,
): Promise<{ text: string; isDone: boolean; keptIn?: string }> {
  const dir = fs.mkdtempSync(path.join(os.tmpdir(), 'hermes-draft-'));
  try {
    const file = path.join(dir, 'prompt.md');
    fs.writeFileSync(file, text, { mode: 0o600 });
    const [program, ...args] = editorCommand(chosenEditor() ?? 'vi', file);
    const [code] = await once(spawn(program, args, { stdio: 'inherit' }), 'exit');
    return {
      text: decodeText(fs.readFileSync(file)).replace(/\r\n?/g, '\n'),
      isDone: code === 0,
      keptIn: hasEnded() ? file : undefined,
    };
  } finally {
    if (!hasEnded()) fs.rmSync(dir, { recursive: true, force: true });
  }
}
