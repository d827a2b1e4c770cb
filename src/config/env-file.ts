import path from 'node:path';
import { readSettingsFile } from '../base/files.js';
import type { Home } from './home.js';

export function envFile(home: Home): string {
  return path.join(home.dir, '.env');
}

/** The profile's `.env`. Its values never enter `process.env`, so no child process inherits them. */
export async function loadEnvFile(home: Home): Promise<Record<string, string>> {
  const text = readSettingsFile(envFile(home));
  // Once bundled, a CommonJS package that is loaded on demand has only a default export.
  return text === undefined ? {} : (await import('dotenv')).default.parse(text);
}
