/** The part of a CI job's log that says why it failed. */
import { stripVTControlCharacters } from 'node:util';

const [LAST_LINES, EARLIER_LINES, LINE_CHARS] = [120, 40, 400];
const FAILURE = /\b(FAIL(ED|URE)?|ERROR|[Ee]rror( TS\d+)?:|not ok|panic(ked)?|Traceback)|[✘✖×]/;

/** The end of the step that failed, and those of its earlier lines that name a failure. What follows it is clean-up. */
export function failingPartOf(log: string): string {
  const lines = stripVTControlCharacters(log)
    .split(/\r?\n/)
    .map((line) => line.replace(/^\uFEFF?\d{4}-\d\d-\d\dT[\d:.]+Z /, '').slice(0, LINE_CHARS));
  const exit = lines.findIndex((line) => /^##\[error]Process completed with exit code/.test(line));
  const end = 1 + (exit >= 0 ? exit : lines.findLastIndex((line) => line.startsWith('##[error]'))) || lines.length;
  const step = lines.slice(
    Math.max(
      0,
      lines.slice(0, end).findLastIndex((line) => line.startsWith('##[group]Run ')),
    ),
    end,
  );
  if (step.length <= LAST_LINES) return step.join('\n').trim();
  const earlier = step.slice(1, -LAST_LINES).filter((line) => FAILURE.test(line));
  return [step[0], ...earlier.slice(0, EARLIER_LINES), '[…]', ...step.slice(-LAST_LINES)].join('\n').trim();
}
