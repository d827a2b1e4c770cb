/** What a person has typed or chosen, kept in the browser so that it survives a reload. All tabs share it. */

import { useEffect, useMemo, useState } from 'preact/hooks';
import { change } from './store.js';

export type Setter<T> = (next: T | ((before: T) => T)) => void;

const CHANGED = 'hermes-stored';

/** A value that equals `initial` takes no room. */
export function useStored<T>(name: string, initial: T): [T, Setter<T>] {
  const key = `hermes:${name}`;
  const [json, [, redraw]] = [localStorage.getItem(key), useState<string | null>(null)];
  const parse = (text: string | null): T => (text === null ? initial : JSON.parse(text));
  useEffect(() => {
    const onChange = (): void => redraw(localStorage.getItem(key));
    onChange();
    for (const type of ['storage', CHANGED]) window.addEventListener(type, onChange);
    return () => {
      for (const type of ['storage', CHANGED]) window.removeEventListener(type, onChange);
    };
  }, [key]);
  const set = useMemo(
    (): Setter<T> => (next) => {
      const text = JSON.stringify(next instanceof Function ? next(parse(localStorage.getItem(key))) : next);
      try {
        if (text === JSON.stringify(initial)) localStorage.removeItem(key);
        else localStorage.setItem(key, text);
      } catch {
        change(() => ({ refusals: ["The browser's storage for this page is full, so that was not kept."] }));
      }
      window.dispatchEvent(new Event(CHANGED));
    },
    [key],
  );
  return [useMemo(() => parse(json), [json]), set];
}
