import fs from 'node:fs';
import path from 'node:path';
import { exists, lstatIfAny } from '../base/files.js';
import { MB, printableLine, withoutUrlCredentials } from '../base/text.js';
import { type Home, privateFolder } from '../config/home.js';

export type Log = (level: 'info' | 'warning' | 'error', message: string) => void;

const ROTATE_BYTES = 2 * MB;
const OLD_FILES = 3;

/** Hermes Agent, which may share the home, has `gateway.log`. */
export const logFile = (home: Home): string => path.join(home.dir, 'logs', 'worktrees-gateway.log');

/** It gets no prompt, answer or command output. A line that cannot be written is dropped. */
export function openLog(home: Home, echo?: (line: string) => void): Log {
  const file = logFile(home);
  return (level, message) => {
    const line = `${new Date().toISOString()} ${level} ${printableLine(withoutUrlCredentials(message))}\n`;
    echo?.(line);
    try {
      privateFolder(path.dirname(file));
      if ((lstatIfAny(file)?.size ?? 0) > ROTATE_BYTES) {
        for (let age = OLD_FILES - 1; age >= 0; age--) {
          const older = age === 0 ? file : `${file}.${age}`;
          if (exists(older)) fs.renameSync(older, `${file}.${age + 1}`);
        }
      }
      fs.appendFileSync(file, line, { mode: 0o600 });
    } catch {
      // A full disk must not stop the sweeps that could free it.
    }
  };
}
