import path from 'node:path';
import { namesIn, readSettingsFile } from '../base/files.js';
import type { Home } from './home.js';

export function envFile(home: Home): string {
  return path.join(home.dir, '.env');
}

/** The profile's `.env`. Its values never enter `process.env`, so no child process inherits them. */
export function loadEnvFile(home: Home): Promise<Record<string, string>> {
  return parseEnvFile(envFile(home));
}

/** A project's own `.env`, `.env.local` and the like, less its examples and any that cannot be read. */
export function loadProjectEnvFiles(dir: string): Promise<Record<string, string>[]> {
  const names = namesIn(dir).filter((name) => /^\.env($|\.(?!example|sample|template))/.test(name));
  return Promise.all(names.map((name) => parseEnvFile(path.join(dir, name)).catch(() => ({}))));
}

async function parseEnvFile(file: string): Promise<Record<string, string>> {
  const text = readSettingsFile(file);
  // Once bundled, a CommonJS package that is loaded on demand has only a default export.
  return text === undefined ? {} : (await import('dotenv')).default.parse(text);
}
