/** The system's Chromium, for the dashboard's tests and benchmark. Playwright downloads no browser. */
import fs from 'node:fs';
import path from 'node:path';
import { type Browser, chromium } from 'playwright-core';

export const chromiumPath: string | undefined = (process.env.PATH ?? '')
  .split(':')
  .flatMap((dir) => ['chromium', 'chromium-browser', 'google-chrome'].map((name) => path.join(dir, name)))
  .find((file) => fs.existsSync(file));

export function launchChromium(): Promise<Browser> {
  if (!chromiumPath) throw new Error('Chromium is not on the PATH. On Debian: apt-get install chromium');
  return chromium.launch({ executablePath: chromiumPath });
}
