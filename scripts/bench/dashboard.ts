/** How soon the dashboard shows 200 lanes, an event and a long diff, in the system's Chromium. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Browser, Page } from 'playwright-core';
import { readRecord } from '../../src/lane/read-log.js';
import { addEvents } from '../../src/lane/write-log.js';
import { openWorkspace } from '../../src/worktree/workspace.js';
import { launchChromium } from '../chromium.js';
import type { Figure, FigureRow } from './gateway.js';
import { expectCount, type Lab, median } from './lab.js';
import { withLanes } from './landing.js';

const [LANES, ROUNDS, EVENTS] = [200, 5, 100];
const FRAME_MS = 1000 / 60;
const LONG_DIFF = `for n in $(seq 20); do seq 1000 | sed "s|.*|export const value& = compute(&, 'text'); // line &|" >long-$n.ts; done`;

/** Each is a new server and a new browser profile, so nothing is cached. */
async function withPage<T>(
  lab: Lab,
  repo: string,
  browser: Browser,
  work: (page: Page, url: string) => Promise<T>,
): Promise<T> {
  const args = [process.env.HERMES_BIN ?? '', 'ui', '--no-open', '--json', '--port=0'];
  const server = spawn(process.execPath, args, { cwd: repo, env: lab.env, stdio: ['ignore', 'pipe', 'inherit'] });
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  try {
    return await work(page, JSON.parse(String((await once(server.stdout, 'data'))[0])).url);
  } finally {
    await page.close();
    server.kill();
    await once(server, 'exit');
  }
}

/** The time just after the first frame that was drawn while the expression held. */
const drawnAt = (page: Page, condition: string): Promise<number> =>
  page.evaluate(`new Promise((resolve) => {
    const look = () => (${condition}) ? setTimeout(() => resolve(Date.now())) : requestAnimationFrame(look);
    requestAnimationFrame(look);
  })`);

async function open(page: Page, url: string): Promise<{ ms: number; scriptBytes: number }> {
  const began = Date.now();
  await page.goto(url, { waitUntil: 'commit' });
  const ms = (await drawnAt(page, `document.querySelectorAll('.lane-row').length === ${LANES}`)) - began;
  const sizes: number[] = await page.evaluate(
    `performance.getEntriesByType('resource').filter(({ name }) => name.endsWith('.js')).map((one) => one.encodedBodySize)`,
  );
  expectCount('scripts', sizes.filter(Boolean).length, 1);
  return { ms, scriptBytes: sizes[0] ?? 0 };
}

/** They come over 10 seconds, and so also while git is being asked about all the lanes. */
async function showEvents(lab: Lab, repo: string, page: Page): Promise<number[]> {
  const workspace = await openWorkspace({ repo, home: lab.home });
  const times: number[] = [];
  for (let at = 0; at < EVENTS; at++, await sleep(70)) {
    const record = await readRecord(workspace.repo, `lane-${at % 10}`);
    const drawn = drawnAt(page, `document.querySelector('.activity[title="event ${at}"]')`);
    const began = Date.now();
    if (record) addEvents(workspace, record, { type: 'doing', text: `event ${at}` });
    times.push((await drawn) - began);
  }
  return times;
}

async function readDiff(page: Page): Promise<{ ms: number; frames: number[] }> {
  const drawn = drawnAt(page, `document.querySelector('.line .hljs-keyword')`);
  const began = Date.now();
  await page.evaluate(`document.querySelector('a[href$="lane-0"]').click()`);
  const ms = (await drawn) - began;
  const frames: number[] = await page.evaluate(`(async () => {
    const [box, frames] = [document.querySelector('.pane > .scroll.padded'), []];
    for (let last = await new Promise(requestAnimationFrame); frames.length < 600; ) {
      box.scrollTop += 100;
      const now = await new Promise(requestAnimationFrame);
      frames.push(now - last);
      last = now;
    }
    return frames;
  })()`);
  expectCount('files', await page.locator('.file').count(), 20);
  return { ms, frames };
}

function figureOf(work: string, times: readonly number[], most: number): Figure {
  const [middle, worst] = [median(times), Math.max(...times)].map(Math.round);
  return {
    work,
    measured: `${middle} ms; at worst ${worst} ms`,
    target: `≤ ${most} ms`,
    met: Math.max(...times) <= most,
  };
}

export const DASHBOARD_ROW: FigureRow = {
  id: 'dashboard',
  async measure(lab) {
    const repo = await withLanes(
      lab,
      'repo',
      Array.from({ length: LANES }, (_, at) => (at === 0 ? LONG_DIFF : `echo ${at} >lane-${at}.txt`)),
    );
    const [browser, rounds] = [await launchChromium(), []] as [
      Browser,
      { open: number; scriptBytes: number; diff: number; frames: number[] }[],
    ];
    try {
      while (rounds.length < ROUNDS)
        await withPage(lab, repo, browser, async (page, url) => {
          const [{ ms, scriptBytes }, { ms: diff, frames }] = [await open(page, url), await readDiff(page)];
          rounds.push({ open: ms, scriptBytes, diff, frames });
        });
      const events = await withPage(lab, repo, browser, (page, url) =>
        open(page, url).then(() => showEvents(lab, repo, page)),
      );
      const frames = rounds.flatMap((round) => round.frames);
      const [onTime, kilobytes] = [
        frames.filter((ms) => ms < 1.5 * FRAME_MS).length / frames.length,
        (rounds[0]?.scriptBytes ?? 0) / 1000,
      ];
      return [
        figureOf(
          `From the address until ${LANES} lanes are drawn`,
          rounds.map((round) => round.open),
          1000,
        ),
        figureOf('From an event in a log until it is drawn', events, 250),
        figureOf(
          'From a click until a diff of 20,000 lines is drawn',
          rounds.map((round) => round.diff),
          2000,
        ),
        {
          work: 'Scrolling that diff by 100 pixels a frame',
          measured: `${(100 * onTime).toFixed(1)}% of frames on time; the longest took ${Math.round(Math.max(...frames))} ms`,
          target: '≥ 95%',
          met: onTime >= 0.95,
        },
        {
          work: 'All its script, compressed',
          measured: `${Math.round(kilobytes)} KB`,
          target: '< 300 KB',
          met: kilobytes < 300,
        },
      ];
    } finally {
      await browser.close();
    }
  },
};
