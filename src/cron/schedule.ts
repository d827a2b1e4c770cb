/** Reads a schedule as people write it, and says when it next comes. */
import { Cron } from 'croner';
import { HermesError, messageOf } from '../base/errors.js';
import { parseDuration } from '../base/text.js';

const FORMS =
  'Give a cron expression such as "0 9 * * 1-5", an interval such as "every 2h", or one time: "in 30m" or "2030-01-31 09:00".';

export function checkTimezone(given = Intl.DateTimeFormat().resolvedOptions().timeZone): string {
  try {
    return new Intl.DateTimeFormat('en', { timeZone: given }).resolvedOptions().timeZone;
  } catch {
    throw new HermesError('usage', `"${given}" is not a time zone.`, {
      hint: 'Use a name such as Europe/Paris or UTC.',
    });
  }
}

/** The schedule as it is stored: `every DURATION`, `at` and a time in UTC, or a cron expression. */
export function parseSchedule(given: string, timezone: string, now: number): string {
  const text = given.trim().replace(/\s+/g, ' ');
  const refuse = (problem: string): HermesError =>
    new HermesError('usage', `The schedule "${text}" ${problem}.`, { hint: FORMS });
  const [, word, rest = ''] = /^(every|in) (.*)$/i.exec(text) ?? [];
  if (word) {
    const ms = parseDuration(rest);
    if (!ms) throw refuse('has no length of time, such as 90m, 2h or 1d');
    return word.toLowerCase() === 'in' ? `at ${new Date(now + ms).toISOString()}` : `every ${rest.toLowerCase()}`;
  }
  if (parseDuration(text)) throw refuse(`could mean "every ${text}" or "in ${text}"`);
  const [, day, time = '00:00', seconds = ':00', zone] =
    /^(?:at )?(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(:\d\d)?(?:\.\d+)?)? ?(Z|[+-]\d\d:\d\d)?$/i.exec(text) ?? [];
  const local = `${day}T${time}${seconds}`;
  if (day && new Date(Date.parse(`${local}Z`) || 0).toISOString().slice(0, 19) !== local)
    throw refuse('is no real date and time');
  let first: number | undefined;
  try {
    first = zone
      ? Date.parse(local + zone.toUpperCase())
      : new Cron(day ? local : text, { timezone }).nextRun(new Date(now))?.getTime();
  } catch (error) {
    throw refuse(`cannot be read (${messageOf(error).replace(/^CronPattern: |\.$/g, '')})`);
  }
  if (!first || first <= now) throw refuse(day ? 'is in the past' : 'never comes');
  return day ? `at ${new Date(first).toISOString()}` : text;
}

/** The first time after `now`, or `null`. An interval counts from `anchor`, so that late runs do not make it drift. */
export function nextTime(schedule: string, timezone: string, now: number, anchor: number): number | null {
  if (schedule.startsWith('at ')) return Date.parse(schedule.slice(3)) > now ? Date.parse(schedule.slice(3)) : null;
  const every = schedule.startsWith('every ') ? parseDuration(schedule.slice(6)) : undefined;
  if (every) return anchor + (Math.floor(Math.max(0, now - anchor) / every) + 1) * every;
  return new Cron(schedule, { timezone }).nextRun(new Date(now))?.getTime() ?? null;
}
