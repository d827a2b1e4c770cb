import type { Sql } from './sql.js';

export interface SearchHit {
  session_id: string;
  title: string | null;
  role: string;
  /** ISO 8601. */
  at: string;
  excerpt: string;
}

const MAX_TERMS = 32;
const MAX_TERM = 4000;
/** A common word is in most messages, and ranking them all would take as long as reading them. */
const RANKED = 500;
const EXCERPT = 200;

/** The index knows words. It sees nothing in punctuation, and one long word in text that is written without spaces. */
const isIndexed = (term: string): boolean =>
  /[\p{L}\p{N}]/u.test(term) &&
  !/[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}]/u.test(term);

/** Any text is a query: every word must occur, `"…"` is a phrase, and `word*` a beginning. Best first. */
export function searchMessages(sql: Sql, query: string, limit: number): SearchHit[] {
  const words =
    query
      .toWellFormed()
      .replaceAll('\0', ' ')
      .match(/"[^"]+"|\S+/g) ?? [];
  const terms = words
    .slice(0, MAX_TERMS)
    .map((word) => /^"(.+)"$/s.exec(word)?.[1] ?? word)
    .map((term) => term.slice(0, MAX_TERM).toWellFormed());
  if (terms.length === 0) return [];
  const match = terms
    .filter(isIndexed)
    .map((term) => `"${term.replaceAll('"', '""')}"${term.endsWith('*') ? '*' : ''}`);
  // GLOB scans several times as fast as instr().
  const globs = terms.filter((term) => !isIndexed(term)).map((term) => `*${term.replace(/[*?[]/g, '[$&]')}*`);
  const holdsLiterals = ['1', ...globs.map(() => 'm.content GLOB ?')].join(' AND ');
  // Ranking would gather all the words with that beginning a second time.
  const rank = match.some((term) => term.endsWith('*')) ? '0' : 'f.rank';
  const values = { match: match.join(' '), limit };
  const found =
    match.length > 0
      ? `SELECT f.rowid AS id, ${rank} AS rank FROM messages_fts f JOIN messages m ON m.id = f.rowid
         WHERE messages_fts MATCH @match AND ${holdsLiterals} ORDER BY f.rowid DESC LIMIT ${RANKED}`
      : `SELECT id, 0 AS rank FROM messages m WHERE searchable AND ${holdsLiterals} ORDER BY id DESC LIMIT @limit`;
  const rows = sql.all<Pick<SearchHit, 'session_id' | 'title' | 'role'> & { created_at: number; text: string }>(
    `WITH best AS MATERIALIZED (SELECT * FROM (${found}) ORDER BY rank, id DESC LIMIT @limit)
     SELECT session_id, title, role, created_at, content || coalesce(' ' || tool_calls, '') AS text
     FROM best JOIN messages USING (id) JOIN sessions ON sessions.id = session_id ORDER BY rank, best.id DESC`,
    ...globs,
    values,
  );
  return rows.map(({ created_at, text, ...hit }) => ({
    ...hit,
    at: new Date(created_at).toISOString(),
    excerpt: excerptOf(text, terms),
  }));
}

function excerptOf(text: string, terms: readonly string[]): string {
  const lower = text.toLowerCase();
  const places = terms.map((term) => lower.indexOf(term.toLowerCase().replace(/\*$/, ''))).filter((at) => at >= 0);
  const start = Math.max(0, (places.length > 0 ? Math.min(...places) : 0) - EXCERPT / 4);
  const middle = text
    .slice(start, start + EXCERPT)
    .toWellFormed()
    .replace(/\s+/g, ' ')
    .trim();
  return `${start > 0 ? '…' : ''}${middle}${start + EXCERPT < text.length ? '…' : ''}`;
}
