/** An image stays for as long as some message, queued prompt or job names it. */
import fs from 'node:fs';
import path from 'node:path';
import { lstatIfAny, namesIn } from '../base/files.js';
import { DAY_MS } from '../base/text.js';
import type { SessionStore } from '../session/store.js';

/** It may be in a draft that has not been sent yet. */
const UNSENT_MS = 30 * DAY_MS;

const NAMED = `SELECT 1 FROM messages_fts WHERE messages_fts MATCH @hash
  UNION ALL SELECT 1 FROM turns WHERE status = 'queued' AND instr(prompt, @hash)
  UNION ALL SELECT 1 FROM jobs WHERE instr(prompt, @hash)
  UNION ALL SELECT 1 FROM messages WHERE NOT searchable AND instr(content, @hash) LIMIT 1`;

export function pruneImages(store: SessionStore): void {
  const folder = path.join(path.dirname(store.file), 'images');
  for (const name of namesIn(folder)) {
    const [hash, file] = [/^([0-9a-f]{64})\.\w+$/.exec(name)?.[1], path.join(folder, name)];
    if (hash && Date.now() - (lstatIfAny(file)?.mtimeMs ?? Date.now()) > UNSENT_MS && !store.get(NAMED, { hash }))
      fs.rmSync(file, { force: true });
  }
}
