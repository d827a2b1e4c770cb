import path from 'node:path';
import type { Home } from '../config/home.js';
import type { Settings } from '../config/settings.js';

/** Set for a hook's command. A hermes that it runs fires no hook, or one on `worktree:create` might never end. */
export const IN_HOOK = 'HERMES_EVENT';

export interface Firing {
  home: Home;
  settings: Settings;
  tell(level: 'warning', message: string): void;
}

export const hooksFolder = (home: Home): string => path.join(home.dir, 'hooks');
