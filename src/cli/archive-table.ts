import type { ArchiveInfo } from '../archive/catalog.js';
import { duration } from '../base/text.js';
import { renderTable } from './table.js';

export function archiveTable(archives: readonly ArchiveInfo[]): Promise<string[]> {
  return renderTable(
    [{ title: 'ARCHIVE' }, { title: 'AGE', right: true }, { title: 'HOLDS' }],
    archives.map(({ name, created, meta }) => [name, duration(Date.now() - created * 1000), String(meta.reason ?? '')]),
  );
}
