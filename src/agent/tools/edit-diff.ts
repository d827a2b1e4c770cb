import { structuredPatch } from 'diff';
import type { Redact } from '../../process/secrets.js';

const MAX_BYTES = 512 * 1024;
const MAX_CHANGED_LINES = 2000;

/** For people to read. `undefined` for a binary file, and where it would take long. */
export function editDiff(before: Buffer, after: Buffer, redact: Redact): string | undefined {
  if ([before, after].some((bytes) => bytes.length > MAX_BYTES || bytes.includes(0))) return undefined;
  const [old = '', now = ''] = [before, after].map((bytes) => redact(bytes.toString()));
  return structuredPatch('', '', old, now, undefined, undefined, {
    context: 2,
    maxEditLength: MAX_CHANGED_LINES,
    stripTrailingCr: true,
  })
    ?.hunks.flatMap(({ oldStart, oldLines, newStart, newLines, lines }) => [
      `@@ -${oldStart},${oldLines} +${newStart},${newLines} @@`,
      ...lines,
    ])
    .filter((line) => !line.startsWith('\\'))
    .join('\n');
}
