/** The system's Chromium, for the dashboard's tests and benchmark. Playwright downloads no browser. */
import { type Browser, chromium } from 'playwright-core';
import { findChromium } from '../src/agent/web/browser.js';

export const chromiumPath: string | undefined = findChromium();

export function launchChromium(): Promise<Browser> {
  if (!chromiumPath) throw new Error('Chromium is not on the PATH. On Debian: apt-get install chromium');
  return chromium.launch({ executablePath: chromiumPath });
}
