import { checkProfileExists, type HomeOptions, resolveHome } from '../config/home.js';
import type { SessionStore } from './store.js';

/** SQLite is loaded only here, so that a program which uses only trees needs no native module. */
export async function withStore<T>(options: HomeOptions, work: (store: SessionStore) => T | Promise<T>): Promise<T> {
  const home = resolveHome(options);
  checkProfileExists(home);
  return (await import('./store.js')).withSessionStore(home, work);
}
