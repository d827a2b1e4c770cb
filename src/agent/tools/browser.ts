import { stripVTControlCharacters } from 'node:util';
import type { Locator, Page } from 'playwright-core';
import * as z from 'zod/mini';
import { messageOf } from '../../base/errors.js';
import { asData } from '../../base/markup.js';
import { keepImage } from '../images.js';
import type { OpenBrowser } from '../web/browser.js';
import { clip, MAX_RESULT_CHARS } from './clip.js';
import { defineTool, described, type Tool, type ToolContext } from './tool.js';

/** A page that loops would hold a call for ever. */
const TIMEOUT_SECONDS = 60;
const SETTLE_MS = 1500;

const schema = z.object({
  action: z.enum(['open', 'read', 'click', 'type', 'press', 'evaluate', 'console', 'screenshot']),
  target: described(
    z.optional(z.string()),
    'For open, the address. Otherwise an element: a ref such as e12, or a CSS selector.',
  ),
  text: described(z.optional(z.string()), 'What to type or select, the key to press, or a JavaScript expression.'),
});

function needed(value: string | undefined, name: string): string {
  if (value === undefined) throw new Error(`That action needs "${name}".`);
  return value;
}

function elementOn(page: Page, target: string | undefined): Locator {
  const ref = /^(?:\[?ref=|@)?((?:f\d+)?e\d+)]?$/.exec(needed(target, 'target').trim())?.[1];
  return page.locator(ref ? `aria-ref=${ref}` : needed(target, 'target'));
}

async function describe(browser: OpenBrowser): Promise<string> {
  const page = await browser.page();
  await page.waitForLoadState('networkidle', { timeout: SETTLE_MS }).catch(() => {});
  const errors = browser.console.filter((line) => /^\[(error|uncaught)/.test(line)).length;
  return [
    `${await page.title()} (${page.url()})`,
    ...(errors > 0 ? [`Errors in the console: ${errors}.`] : []),
    await page.ariaSnapshot({ mode: 'ai' }),
  ].join('\n');
}

async function act(
  { action, target, text }: z.output<typeof schema>,
  browser: OpenBrowser,
  context: ToolContext,
): Promise<string> {
  const page = await browser.page();
  if (action === 'open') {
    const { problemWith, webAddress } = await import('../web/guard.js');
    const url = webAddress(needed(target ?? text, 'target'), context.hide);
    browser.console.length = 0;
    const problem = problemWith((await page.goto(url.href))?.status() ?? 0, url.host);
    if (problem) throw new Error(problem);
  } else if (page.url() === 'about:blank') throw new Error('No page is open. Open one first.');
  else if (action === 'read' && target) return elementOn(page, target).ariaSnapshot({ mode: 'ai' });
  else if (action === 'click') await elementOn(page, target).click();
  else if (action === 'press') await (target ? elementOn(page, target) : page.keyboard).press(needed(text, 'text'));
  else if (action === 'type') {
    const element = elementOn(page, target);
    const isList = await element.evaluate((one) => one.tagName === 'SELECT');
    await (isList ? element.selectOption(needed(text, 'text')) : element.fill(needed(text, 'text')));
  } else if (action === 'evaluate') {
    const value = await page.evaluateHandle(needed(text, 'text'));
    return JSON.stringify(await value.evaluate((one) => (typeof one === 'function' ? one() : one))) ?? 'undefined';
  } else if (action === 'console') return browser.console.splice(0).join('\n') || 'The console has nothing new.';
  else if (action === 'screenshot')
    return (await keepImage(context.imagesDir, await (target ? elementOn(page, target) : page).screenshot())) ?? '';
  return describe(browser);
}

export const browser: Tool = defineTool({
  name: 'browser',
  toolset: 'browser',
  description:
    'Drives Chromium, for public pages and your own dev server. Open, read, click, type and press give the page as an ' +
    'outline, with a ref for each element. Read can take one element. Console gives its new lines and errors.',
  schema,
  subject: 'target',
  showsAction: true,
  async run(args, context, signal) {
    const open = await context.browser.open({ ...context.web, env: context.env });
    // The project's own dev server may be given the project's own passwords.
    const isOwnForm =
      args.action === 'type' && /^http:\/\/(localhost|127\.0\.0\.1):\d+\//.test((await open.page()).url());
    const { text = '' } = args;
    if ((isOwnForm ? context.redact : context.hide)(text) !== text)
      throw new Error('Refused: the text holds a secret.');
    const timeout = AbortSignal.timeout(1000 * TIMEOUT_SECONDS);
    const stop = AbortSignal.any([signal, timeout]);
    const close = (): void => void context.browser.close();
    stop.addEventListener('abort', close);
    open.guard.takeProblems();
    try {
      const shown = clip(context.redact(await act(args, open, context)), MAX_RESULT_CHARS - 4000);
      return [asData(shown), ...open.guard.takeProblems(open.hosts)].join('\n');
    } catch (error) {
      if (timeout.aborted)
        throw new Error(`The page did not answer within ${TIMEOUT_SECONDS} s, so the browser was closed.`);
      const words = stripVTControlCharacters(messageOf(error)).slice(0, 1500);
      throw new Error(
        [
          ...(args.action === 'open' ? open.guard.takeProblems(open.hosts) : []),
          words.includes('\n') ? `${words.split('\n', 1)[0]}\n${asData(words)}` : words,
        ].join('\n'),
      );
    } finally {
      stop.removeEventListener('abort', close);
    }
  },
});
