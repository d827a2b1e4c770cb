import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { HermesError } from '../base/errors.js';
import { exists, namesIn } from '../base/files.js';

export interface Home {
  /** `$HERMES_HOME`, which all profiles share. */
  root: string;
  /** The profile's folder: `root` itself, or `root/profiles/NAME`. */
  dir: string;
  profile: string | null;
  /** `config`: its config.yaml is not read. `all`: nor are its skills, plugins and hooks. */
  ignores?: 'config' | 'all';
}

export interface HomeOptions {
  /** Defaults to `$HERMES_HOME`, then `~/.hermes`. */
  home?: string;
  profile?: string;
}

/** For finding out whether a fault lies in the user's own set-up. */
export interface Isolation {
  /** Do not read config.yaml. */
  ignoreUserConfig?: boolean;
  /** Nor use any context file, memory, skill, plugin or hook. */
  safeMode?: boolean;
}

export function isolated(home: Home, { safeMode, ignoreUserConfig }: Isolation): Home {
  return safeMode || ignoreUserConfig ? { ...home, ignores: safeMode ? 'all' : 'config' } : home;
}

export function resolveHome(options: HomeOptions & Isolation = {}): Home {
  return isolated(locateHome(options), options);
}

export const withoutTilde = (file: string): string => file.replace(/^~(?=\/|$)/, () => os.homedir());

function locateHome({ home, profile }: HomeOptions): Home {
  const given = home || process.env.HERMES_HOME || '~/.hermes';
  const root = path.resolve(withoutTilde(given));
  if (profile === undefined || profile === 'default') return { root, dir: root, profile: null };
  if (!/^[A-Za-z0-9][\w.-]{0,63}$/.test(profile)) {
    throw new HermesError('usage', `"${profile}" is not a valid profile name.`, {
      hint: 'Use up to 64 letters, digits, dots, dashes and underscores, starting with a letter or digit.',
    });
  }
  return { root, dir: path.join(root, 'profiles', profile), profile };
}

/** A mistyped profile would mean the defaults, which may sweep more than the user's own settings do. */
export function checkProfileExists({ dir, profile }: Home): void {
  if (profile === null || exists(dir)) return;
  const others = ['default', ...namesIn(path.dirname(dir))].join(', ');
  throw new HermesError('config', `There is no profile "${profile}".`, {
    hint: `Use one of: ${others}. To create it, run \`hermes -p ${profile} setup\` or make the folder ${dir}.`,
  });
}

/** Creates a folder that only the user can read, and returns its path. */
export function privateFolder(...parts: string[]): string {
  const dir = path.join(...parts);
  fs.mkdirSync(dir, { recursive: true, mode: 0o700 });
  return dir;
}
