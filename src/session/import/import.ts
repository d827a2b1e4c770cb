import fs from 'node:fs';
import path from 'node:path';
import { parseObject } from '../../agent/messages.js';
import { HermesError, messageOf } from '../../base/errors.js';
import { decodeText } from '../../base/files.js';
import { count, MB } from '../../base/text.js';
import { type Redact, redactAll } from '../../process/secrets.js';
import type { Session, SessionStore } from '../store.js';
import { suggestTitle } from '../titles.js';
import { FORMATS, type ImportSource } from './formats.js';
import { ForeignTranscript } from './transcript.js';

export interface ImportReport {
  imported: { id: string; file: string; messages: number }[];
  /** Sessions that were imported before, and files with no conversation. */
  skipped: { file: string; reason: string }[];
  /** Files or lines that could not be read. */
  errors: string[];
}

const MAX_FILE_BYTES = 256 * MB;

/** `place` is a session file or a folder of them. They are only read. */
export function importFiles(
  store: SessionStore,
  source: ImportSource,
  place: string | undefined,
  redact: Redact,
): ImportReport {
  const root = path.resolve(place ?? FORMATS[source].folder());
  const stats = fs.statSync(root, { throwIfNoEntry: false });
  if (!stats) {
    throw new HermesError('not-found', `There is nothing to import at ${root}.`, {
      hint: 'Name a session file or a folder.',
    });
  }
  const names = stats.isDirectory() ? fs.readdirSync(root, { recursive: true, encoding: 'utf8' }) : undefined;
  const files = names?.filter((name) => /\.jsonl$/i.test(name)).map((name) => path.join(root, name)) ?? [root];
  const report: ImportReport = { imported: [], skipped: [], errors: [] };
  for (const file of files.sort()) {
    try {
      const transcript = readTranscript(source, file, report);
      if (transcript.messages.length > 0) save(store, source, file, transcript, redact, report);
      else if (names) report.skipped.push({ file, reason: 'it holds no conversation' });
      else throw new Error(`it holds no conversation in the format of ${source}`);
    } catch (error) {
      report.errors.push(`${file}: ${messageOf(error)}`);
    }
  }
  return report;
}

function readTranscript(source: ImportSource, file: string, { errors }: ImportReport): ForeignTranscript {
  const stats = fs.statSync(file);
  if (!stats.isFile()) throw new Error('it is not a regular file');
  if (stats.size > MAX_FILE_BYTES) throw new Error(`it is larger than the limit of ${MAX_FILE_BYTES / MB} MB`);
  const transcript = new ForeignTranscript(Math.floor(stats.mtimeMs));
  const damaged: number[] = [];
  for (const [at, line] of decodeText(fs.readFileSync(file))
    .split(/\r\n?|\n/)
    .entries()) {
    const entry = parseObject(line.trim() || '{}');
    if (!entry) damaged.push(at + 1);
    const time = Date.parse(String(entry?.timestamp));
    if (time > 0 && time <= Date.now()) transcript.at = time;
    if (entry) FORMATS[source].read(entry, transcript);
  }
  if (damaged.length > 0 && transcript.messages.length > 0) {
    errors.push(
      `${file}:${damaged[0]}: not a JSON object; ${count(damaged.length, 'line was', 'lines were')} left out`,
    );
  }
  return transcript;
}

/** A session that has grown since its last import gains the new messages, unless it has been resumed here. */
function save(
  store: SessionStore,
  source: ImportSource,
  file: string,
  transcript: ForeignTranscript,
  redact: Redact,
  report: ImportReport,
): void {
  const { messages, cwd = '/', branch, model = 'unknown', id: sourceId = path.basename(file) } = transcript;
  store.atomically(() => {
    const earlier = store.get<Session>('SELECT * FROM sessions WHERE source = ? AND source_id = ?', source, sourceId);
    const fresh = messages.slice(earlier ? store.messages(earlier.id).length : 0);
    if (earlier && (earlier.settings !== null || fresh.length === 0)) {
      report.skipped.push({ file, reason: `it was imported before, as ${earlier.id}` });
      return;
    }
    const id =
      earlier?.id ?? store.createSession({ source, cwd, branch, model, provider: source, started_at: messages[0]?.at });
    store.run('UPDATE sessions SET source_id = ?, imported_at = ? WHERE id = ?', sourceId, Date.now(), id);
    for (const { message, at } of fresh) store.appendMessage(id, redactAll(message, redact), { at });
    const first = messages.find(({ message }) => message.role === 'user')?.message.content;
    suggestTitle(store, id, redact(transcript.title ?? first ?? ''), 'model');
    report.imported.push({ id, file, messages: fresh.length });
  });
}
