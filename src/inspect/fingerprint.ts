/** A removal must notice if someone has used git in a tree since it was judged, so it compares fingerprints. */
import fs from 'node:fs';
import path from 'node:path';
import { sha256Of } from '../base/file-bytes.js';
import { lstatIfAny, unlessMissing } from '../base/files.js';

/** Differs after any change to a registration (HEAD, index, reflog, refs, submodules) other than to its lock. */
export function registrationFingerprint(adminDir: string): string {
  const names = fs.readdirSync(adminDir, { recursive: true, encoding: 'utf8' }).sort();
  return names
    .flatMap((name) => {
      const file = path.join(adminDir, name);
      const stats = lstatIfAny(file);
      // Merely reading a split index touches its shared half.
      if (name === 'locked' || !stats || stats.isDirectory() || /(^|\/)sharedindex\./.test(name)) return [];
      // An object is named after its bytes, and other trees link to it.
      const changed = /^modules\/.*\/objects\/([0-9a-f]{2}|pack)\//.test(name) ? '' : stats.ctimeMs;
      const state = name === 'index' ? unlessMissing(() => sha256Of(file)) : `${stats.size} ${changed}`;
      return `${name} ${state}`;
    })
    .join('\n');
}
