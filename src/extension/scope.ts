import type { Home } from '../config/home.js';
import type { Settings } from '../config/settings.js';

/** Whose extensions are meant. */
export interface Scope {
  home: Home;
  settings: Settings;
  /** The agent's folder, then the main checkout, which has the skills that are not committed. */
  projects: readonly string[];
  warn(message: string): void;
}

export const projectsOf = ({ dir, repo }: { dir: string; repo?: string | null }): string[] =>
  repo ? [dir, repo] : [dir];

/** As it is called up, however it was written. */
export const skillName = (given: string): string =>
  given
    .toLowerCase()
    .replace(/[^\p{L}\p{N}_]+/gu, '-')
    .replace(/^[-_]+|-$/g, '');
