/** The agent's memory: files of short notes, parted by lines of `§` as Hermes Agent writes them. */
import path from 'node:path';
import type { NoteChange } from '../agent/tools/tool.js';
import { HermesError } from '../base/errors.js';
import { readSettingsFile, realPath } from '../base/files.js';
import { type Home, privateFolder } from '../config/home.js';
import type { Settings } from '../config/settings.js';
import { withMutex } from '../process/mutex.js';
import type { Redact } from '../process/secrets.js';

export interface Notebook {
  target: NoteChange['target'];
  title: string;
  file: string;
  /** In characters. */
  limit: number;
}

export const BETWEEN_NOTES = '\n§\n';

/** Those that are turned on. `stateDir` is ours in the repository's git directory, which outlives every tree. */
export function notebooksOf(home: Home, { memory }: Settings, stateDir: string | undefined): Notebook[] {
  const all: Omit<Notebook, 'limit'>[] = [
    { target: 'memory', title: 'Your notes', file: path.join(home.dir, 'memories', 'MEMORY.md') },
    { target: 'user', title: 'Notes on the user', file: path.join(home.dir, 'memories', 'USER.md') },
  ];
  if (stateDir) all.push({ target: 'repo', title: 'Notes on this repository', file: path.join(stateDir, 'MEMORY.md') });
  return all.map((one) => ({ ...one, limit: memory[one.target] })).filter(({ limit }) => limit > 0);
}

export function readNotes({ file }: Notebook): string[] {
  return (readSettingsFile(file) ?? '')
    .split(/^[ \t]*§[ \t]*$/m)
    .map((note) => note.trim())
    .filter(Boolean);
}

const refusal = (message: string): HermesError => new HermesError('usage', `${message} Nothing was changed.`);

/** Only the lines that hold `old` change, so a page that a person wrote with no `§` is not lost as one note. */
function withChange(notes: readonly string[], old: string, content: string): string[] {
  const whole = notes.indexOf(old);
  if (whole >= 0) return notes.with(whole, content).filter(Boolean);
  const matches = notes.flatMap((note, at) => {
    const lines = [...note.matchAll(new RegExp(`.*${old.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')}.*\\n?`, 'g'))];
    return lines.map(({ index, 0: text }) => ({
      at,
      before: note.slice(0, index),
      after: note.slice(index + text.length),
    }));
  });
  const [match] = matches;
  if (!match) throw refusal('No note has that text. Read them again, as another agent may have changed it.');
  if (matches.length > 1) throw refusal(`That text is in ${matches.length} places. Give more of it.`);
  return notes.with(match.at, `${match.before}${content && `${content}\n`}${match.after}`.trim()).filter(Boolean);
}

/** Returns what was done. Any number of processes may call it at once. */
export async function changeNotes(notebooks: readonly Notebook[], change: NoteChange, redact: Redact): Promise<string> {
  const { action, target } = change;
  const book = notebooks.find((one) => one.target === target);
  if (!book)
    throw refusal(
      `There are no ${target} notes here. The targets: ${notebooks.map((one) => one.target).join(', ') || 'none'}.`,
    );
  if (action === 'read') return readNotes(book).join(BETWEEN_NOTES) || 'There are no notes.';
  const tidy = (text = ''): string => text.replace(/\r\n?/g, '\n').toWellFormed().trim();
  const [content, old] = [action === 'remove' ? '' : tidy(change.content), tidy(change.old_text)];
  if (action !== 'remove' && !content) throw refusal('The note is empty.');
  if (action !== 'add' && !old) throw refusal('old_text has to name the note.');
  if (/^[ \t]*§[ \t]*$|[^\P{Cc}\n\t]|\ufffd/mu.test(content))
    throw refusal('A note may hold no control character, and no line that is only §.');
  if (redact(content) !== content) throw refusal('The note holds a secret.');
  const { saveSettingsFile } = await import('../config/edit.js');
  // Two profiles may link to one file.
  const real = realPath(book.file);
  privateFolder(path.dirname(real));
  return withMutex(path.join(path.dirname(real), `.${path.basename(real)}.lock`), async () => {
    const notes = readNotes(book);
    if (notes.some((note) => note.includes('\ufffd')))
      throw refusal(`${book.file} is not UTF-8, and writing it would damage it.`);
    if (action === 'add' && notes.includes(content)) return 'That note is there already.';
    const text = (action === 'add' ? [...notes, content] : withChange(notes, old, content)).join(BETWEEN_NOTES);
    if (text.length > book.limit && text.length > notes.join(BETWEEN_NOTES).length)
      throw refusal(
        `The notes would have ${text.length} characters, and may have ${book.limit}. Shorten or remove some first.`,
      );
    saveSettingsFile(book.file, text && `${text}\n`);
    const gone = notes
      .join('\n')
      .split('\n')
      .filter((line) => line && !text.split('\n').includes(line));
    return `Saved${gone.length > 0 ? `, without ${JSON.stringify(gone.join('\n'))}` : ''}. The notes have ${text.length} of ${book.limit} characters.`;
  });
}
