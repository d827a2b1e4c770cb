import { createHash, randomBytes, timingSafeEqual } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { HermesError, hasCode } from '../base/errors.js';
import { readSettingsFile } from '../base/files.js';
import { loadEnvFile } from '../config/env-file.js';
import { type Home, privateFolder } from '../config/home.js';

const VARIABLE = 'HERMES_SERVE_TOKEN';
const SHORTEST = 16;

export const newToken = (): string => randomBytes(32).toString('base64url');

/** It takes the same time however much of `given` is right. */
export function isSameToken(given: string, token: string): boolean {
  const digest = (text: string): Buffer => createHash('sha256').update(text).digest();
  return timingSafeEqual(digest(given), digest(token));
}

/** The user's own, or else one that is made once and kept in a private file. `source` says which. */
export async function loadApiToken(home: Home): Promise<{ token: string; source: string }> {
  const own = (process.env[VARIABLE] || (await loadEnvFile(home))[VARIABLE])?.trim();
  const file = path.join(privateFolder(home.dir), 'serve.token');
  try {
    if (!own) fs.writeFileSync(file, `${newToken()}\n`, { flag: 'wx', mode: 0o600 });
  } catch (error) {
    if (!hasCode(error, 'EEXIST')) throw error;
  }
  const [token, source] = own ? [own, VARIABLE] : [readSettingsFile(file)?.trim() ?? '', file];
  if (token.length >= SHORTEST && /^[\x21-\x7e]+$/.test(token)) return { token, source };
  throw new HermesError(
    'config',
    `The token in ${source} must be at least ${SHORTEST} ASCII characters, with no space.`,
  );
}
