import { HermesError } from '../base/errors.js';
import type { Session, SessionStore } from './store.js';

const MAX_TITLE = 100;
const AUTOMATIC_TITLE = 60;

/** Titles that differ only in letter case or spacing are the same title. */
export const titleKey = (title: string): string => tidy(title).toLowerCase();

const tidy = (text: string): string =>
  text
    .normalize('NFC')
    .replace(/[\s\p{Cc}]+/gu, ' ')
    .trim();

function cut(text: string, length: number): string {
  const characters = [...text];
  return characters.length > length
    ? `${characters
        .slice(0, length - 1)
        .join('')
        .trimEnd()}…`
    : text;
}

export function sessionTitled(store: SessionStore, title: string): Session | undefined {
  return store.get('SELECT * FROM sessions WHERE title_key = ?', titleKey(title));
}

export function checkTitle(given: string): string {
  const title = tidy(given);
  const length = [...title].length;
  if (length === 0 || length > MAX_TITLE) {
    throw new HermesError('usage', `A title has 1 to ${MAX_TITLE} characters, and this one has ${length}.`);
  }
  if (titleKey(title) === 'latest')
    throw new HermesError('usage', '"latest" cannot be a title: it means the newest session.');
  return title;
}

function save(store: SessionStore, id: string, title: string, by: Session['titled_by']): string {
  store.run('UPDATE sessions SET title = ?, title_key = ?, titled_by = ? WHERE id = ?', title, titleKey(title), by, id);
  return title;
}

export function setTitle(store: SessionStore, id: string, given: string): string {
  const title = checkTitle(given);
  return store.atomically(() => {
    const holder = sessionTitled(store, title);
    if (holder && holder.id !== id) {
      throw new HermesError('exists', `The session ${holder.id} already has the title "${holder.title}".`);
    }
    return save(store, id, title, 'user');
  });
}

function firstFree(store: SessionStore, id: string, from: number, nth: (n: number) => string): string {
  const isTaken = (n: number): boolean =>
    titleKey(nth(n)) === 'latest' || (sessionTitled(store, nth(n))?.id ?? id) !== id;
  // A job may have run thousands of times under one title, so the steps grow.
  let [taken, free] = [from - 1, from];
  while (isTaken(free)) [taken, free] = [free, free * 2];
  while (free - taken > 1) {
    const middle = (taken + free) >> 1;
    if (isTaken(middle)) taken = middle;
    else free = middle;
  }
  return nth(free);
}

/** Never replaces a person's title, or the model's. A taken one gets a number in brackets, since `#2` means a continuation. */
export function suggestTitle(store: SessionStore, id: string, text: string, by: 'model' | 'prompt'): void {
  const base = cut(tidy(text.slice(0, 4000)), AUTOMATIC_TITLE) || 'Untitled';
  store.atomically(() => {
    const present = store.session(id)?.titled_by;
    if (present !== null && !(present === 'prompt' && by === 'model')) return;
    save(
      store,
      id,
      firstFree(store, id, 1, (n) => (n === 1 ? base : `${base} (${n})`)),
      by,
    );
  });
}

/** `title #2` after `title`, and `title #3` after that. */
export function titleContinuation(store: SessionStore, previous: Session, id: string): void {
  const title = previous.title ?? 'Untitled';
  const base = previous.part > 1 ? title.replace(/ #\d+$/, '') : title;
  const nth = (n: number): string => `${cut(base, MAX_TITLE - ` #${n}`.length)} #${n}`;
  save(store, id, firstFree(store, id, previous.part + 1, nth), previous.titled_by === 'user' ? 'user' : 'model');
}

/** Those whose title holds the text, the most recently active first. */
export function searchTitles(store: SessionStore, text: string, limit: number): Session[] {
  const query = 'SELECT * FROM sessions WHERE instr(title_key, ?) > 0 ORDER BY active_at DESC LIMIT ?';
  return store.all(query, titleKey(text.trim()), limit);
}
