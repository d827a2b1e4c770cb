/** The user's Chromium, headless, with a profile that is made for one agent and deleted after it. */
import fs from 'node:fs';
import type { Browser, Page } from 'playwright-core';
import { messageOf } from '../../base/errors.js';
import type { WebSettings } from '../../config/feature-settings.js';
import type { Environment } from '../../process/environment.js';
import { findProgram } from '../../process/find-program.js';
import type { AddressRules } from './address-rules.js';
import type { Guard } from './guard.js';

const PROGRAMS = ['chromium', 'chromium-browser', 'google-chrome', 'google-chrome-stable'];
const ON_MACOS = ['Chromium', 'Google Chrome'].map((name) => `/Applications/${name}.app/Contents/MacOS/${name}`);
const [ACTION_MS, NAVIGATION_MS] = [8000, 30_000];
const KEPT_LINES = 200;
/** These services have no switch that turns them off, so they get an address that Chromium never connects to. */
const NO_CALLS_HOME = ['--autofill-server-url=', '--component-updater=url-source='].map(
  (flag) => `${flag}https://localhost:1/`,
);

export function findChromium(): string | undefined {
  return PROGRAMS.map(findProgram).find(Boolean) ?? ON_MACOS.find((file) => fs.existsSync(file));
}

export interface OpenBrowser {
  /** The newest tab. */
  page(): Promise<Page>;
  guard: Guard;
  /** What the console has shown since this was last emptied. */
  console: string[];
  /** Those that pages have asked for, as against Chromium itself. */
  hosts: Set<string>;
}

type Launch = AddressRules & Pick<WebSettings, 'browserPath' | 'browserSandbox'> & { env: Environment };

async function launch({ browserPath = findChromium(), browserSandbox, env }: Launch, guard: Guard): Promise<Browser> {
  if (!browserPath) throw new Error('Chromium is not installed. The user can install it, or set browser.path.');
  const { chromium } = await import('playwright-core');
  const launching = chromium.launch({
    ...{ executablePath: browserPath, env, handleSIGINT: false, handleSIGTERM: false, handleSIGHUP: false },
    // Chromium's own sandbox does not start for root.
    chromiumSandbox: browserSandbox && process.getuid?.() !== 0,
    // It would reach loopback, and with WebRTC anything, past the proxy.
    proxy: { server: guard.url, bypass: '<-loopback>' },
    args: ['--force-webrtc-ip-handling-policy=disable_non_proxied_udp', '--disable-quic', ...NO_CALLS_HOME],
  });
  return launching.catch((error: unknown) => {
    const advice = /sandbox/i.test(messageOf(error).replaceAll('--no-sandbox', ''))
      ? ' In a container, the user may have to set browser.sandbox to false.'
      : '';
    throw new Error(`Chromium did not start: ${messageOf(error).split('\n', 1)[0]}.${advice}`);
  });
}

/** It starts with its first use. */
export class AgentBrowser {
  #opening: Promise<OpenBrowser & { browser: Browser }> | undefined;

  async open(options: Launch): Promise<OpenBrowser> {
    if ((await this.#opening?.catch(() => undefined))?.browser.isConnected() !== true) await this.close();
    this.#opening ??= this.#start(options);
    return this.#opening;
  }

  async #start(options: Launch): Promise<OpenBrowser & { browser: Browser }> {
    const guard = await (await import('./guard.js')).openGuard(options);
    const browser = await launch(options, guard).catch(async (error: unknown) => {
      await guard.close();
      throw error;
    });
    const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, acceptDownloads: false });
    const lines: string[] = [];
    const log = (line: string): void => {
      if (lines.push(line.slice(0, 2000)) > KEPT_LINES) lines.shift();
    };
    context.setDefaultTimeout(ACTION_MS);
    context.setDefaultNavigationTimeout(NAVIGATION_MS);
    context.on('console', (message) => {
      if (message.location().url.endsWith('/favicon.ico')) return;
      const where = message.text().startsWith('Failed to load') ? ` ${message.location().url}` : '';
      log(`[${message.type()}] ${message.text()}${where}`);
    });
    context.on('weberror', (thrown) => log(`[uncaught] ${thrown.error().stack || thrown.error().message}`));
    context.on('dialog', (dialog) => {
      log(`[${dialog.type()}, accepted] ${dialog.message()}`);
      dialog.accept().catch(() => {});
    });
    const hosts = new Set<string>();
    const note = (asked: { url(): string }): void =>
      void hosts.add(new URL(asked.url()).hostname.replace(/^\[|]$/g, ''));
    context.on('request', note).on('page', (page) => page.on('websocket', note));
    return { browser, guard, hosts, console: lines, page: async () => context.pages().at(-1) ?? context.newPage() };
  }

  async close(): Promise<void> {
    const opening = this.#opening;
    this.#opening = undefined;
    const open = await opening?.catch(() => undefined);
    await Promise.allSettled([open?.browser.close(), open?.guard.close()]);
  }
}
