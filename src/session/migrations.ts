/** Entry N takes the schema from version N to N + 1. A released entry never changes: add another. */
export const MIGRATIONS: readonly string[] = [
  `CREATE TABLE sessions (
     id TEXT PRIMARY KEY,
     started_at INTEGER NOT NULL,
     ended_at INTEGER,
     status TEXT,
     cwd TEXT NOT NULL,
     repo TEXT,
     tree TEXT,
     branch TEXT,
     provider TEXT NOT NULL,
     model TEXT NOT NULL,
     input_tokens INTEGER NOT NULL DEFAULT 0,
     output_tokens INTEGER NOT NULL DEFAULT 0,
     total_tokens INTEGER NOT NULL DEFAULT 0
   ) STRICT;
   CREATE INDEX sessions_by_start ON sessions (started_at);
   CREATE TABLE messages (
     id INTEGER PRIMARY KEY AUTOINCREMENT,
     session_id TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
     created_at INTEGER NOT NULL,
     role TEXT NOT NULL,
     content TEXT NOT NULL,
     tool_calls TEXT,
     tool_call_id TEXT,
     tool_name TEXT,
     reasoning TEXT,
     replay TEXT
   ) STRICT;
   CREATE INDEX messages_by_session ON messages (session_id, id);`,

  `ALTER TABLE sessions ADD COLUMN thread TEXT NOT NULL DEFAULT '';
   ALTER TABLE sessions ADD COLUMN part INTEGER NOT NULL DEFAULT 1;
   ALTER TABLE sessions ADD COLUMN title TEXT;
   ALTER TABLE sessions ADD COLUMN title_key TEXT;
   ALTER TABLE sessions ADD COLUMN titled_by TEXT;
   ALTER TABLE sessions ADD COLUMN source TEXT NOT NULL DEFAULT 'cli';
   ALTER TABLE sessions ADD COLUMN source_id TEXT;
   ALTER TABLE sessions ADD COLUMN imported_at INTEGER;
   ALTER TABLE sessions ADD COLUMN pinned INTEGER NOT NULL DEFAULT 0;
   ALTER TABLE sessions ADD COLUMN active_at INTEGER NOT NULL DEFAULT 0;
   ALTER TABLE sessions ADD COLUMN dir TEXT NOT NULL DEFAULT '';
   ALTER TABLE sessions ADD COLUMN settings TEXT;
   ALTER TABLE sessions ADD COLUMN cost REAL;
   UPDATE sessions SET thread = id, dir = cwd, active_at = coalesce(ended_at, started_at);
   CREATE UNIQUE INDEX sessions_by_thread ON sessions (thread, part);
   CREATE UNIQUE INDEX sessions_by_title ON sessions (title_key);
   CREATE UNIQUE INDEX sessions_by_source ON sessions (source, source_id);
   CREATE INDEX sessions_by_activity ON sessions (active_at);

   ALTER TABLE messages ADD COLUMN searchable INTEGER NOT NULL DEFAULT 1;
   CREATE VIRTUAL TABLE messages_fts USING fts5 (
     content, tool_calls, content = 'messages', content_rowid = 'id', tokenize = 'unicode61 remove_diacritics 2'
   );
   INSERT INTO messages_fts (messages_fts) VALUES ('rebuild');
   CREATE TRIGGER messages_added AFTER INSERT ON messages WHEN new.searchable BEGIN
     INSERT INTO messages_fts (rowid, content, tool_calls) VALUES (new.id, new.content, new.tool_calls);
   END;
   CREATE TRIGGER messages_deleted AFTER DELETE ON messages WHEN old.searchable BEGIN
     INSERT INTO messages_fts (messages_fts, rowid, content, tool_calls)
       VALUES ('delete', old.id, old.content, old.tool_calls);
   END;

   CREATE TABLE turns (
     id INTEGER PRIMARY KEY AUTOINCREMENT,
     thread TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
     key TEXT NOT NULL,
     prompt TEXT NOT NULL,
     status TEXT NOT NULL DEFAULT 'queued',
     created_at INTEGER NOT NULL,
     seen_at INTEGER,
     owner TEXT,
     marker TEXT,
     result TEXT,
     UNIQUE (thread, key)
   ) STRICT;
   CREATE INDEX open_turns ON turns (thread, id) WHERE status IN ('queued', 'running', 'unknown');
   CREATE TABLE standing_prompts (
     thread TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
     kind TEXT NOT NULL,
     text TEXT NOT NULL,
     every_ms INTEGER NOT NULL,
     next_at INTEGER NOT NULL,
     turns_left INTEGER,
     PRIMARY KEY (thread, kind)
   ) STRICT;
   CREATE TABLE terminals (
     terminal TEXT PRIMARY KEY,
     thread TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
     used_at INTEGER NOT NULL
   ) STRICT;

   CREATE TABLE jobs (
     name TEXT PRIMARY KEY,
     prompt TEXT NOT NULL,
     schedule TEXT NOT NULL,
     timezone TEXT NOT NULL,
     repo TEXT NOT NULL,
     tree TEXT,
     settings TEXT NOT NULL,
     paused INTEGER NOT NULL DEFAULT 0,
     created_at INTEGER NOT NULL,
     next_at INTEGER
   ) STRICT;
   CREATE TABLE job_runs (
     id INTEGER PRIMARY KEY AUTOINCREMENT,
     job TEXT NOT NULL,
     status TEXT NOT NULL DEFAULT 'running',
     started_at INTEGER NOT NULL,
     seen_at INTEGER NOT NULL,
     owner TEXT NOT NULL,
     result TEXT
   ) STRICT;
   CREATE INDEX job_runs_by_job ON job_runs (job, id);
   CREATE UNIQUE INDEX running_jobs ON job_runs (job) WHERE status = 'running';
   CREATE TABLE facts (key TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;`,

  `CREATE TABLE system_prompts (
    thread TEXT PRIMARY KEY REFERENCES sessions (id) ON DELETE CASCADE,
    basis TEXT NOT NULL,
    text TEXT NOT NULL
  ) STRICT;`,

  'ALTER TABLE sessions ADD COLUMN cached_tokens INTEGER NOT NULL DEFAULT 0;',

  `CREATE TABLE chats (
     platform TEXT NOT NULL,
     chat_id TEXT NOT NULL,
     chat_type TEXT NOT NULL,
     repo TEXT,
     busy_mode TEXT,
     PRIMARY KEY (platform, chat_id)
   ) STRICT;
   CREATE TABLE chat_sessions (
     id INTEGER PRIMARY KEY AUTOINCREMENT,
     platform TEXT NOT NULL,
     chat_id TEXT NOT NULL,
     thread TEXT NOT NULL UNIQUE REFERENCES sessions (id) ON DELETE CASCADE,
     role TEXT NOT NULL,
     told INTEGER NOT NULL
   ) STRICT;
   CREATE INDEX sessions_of_chat ON chat_sessions (platform, chat_id);
   CREATE TABLE inbox (
     id INTEGER PRIMARY KEY AUTOINCREMENT,
     platform TEXT NOT NULL,
     event_id TEXT NOT NULL,
     chat_id TEXT NOT NULL,
     user_id TEXT NOT NULL,
     text TEXT NOT NULL,
     attachments TEXT NOT NULL,
     status TEXT NOT NULL DEFAULT 'new',
     received_at INTEGER NOT NULL,
     UNIQUE (platform, event_id)
   ) STRICT;
   CREATE TABLE outbox (
     id INTEGER PRIMARY KEY AUTOINCREMENT,
     platform TEXT NOT NULL,
     chat_id TEXT NOT NULL,
     slot TEXT,
     body TEXT NOT NULL,
     status TEXT NOT NULL DEFAULT 'waiting',
     sent_parts INTEGER NOT NULL DEFAULT 0,
     message_id TEXT,
     attempts INTEGER NOT NULL DEFAULT 0,
     next_at INTEGER NOT NULL DEFAULT 0,
     error TEXT,
     created_at INTEGER NOT NULL,
     UNIQUE (platform, chat_id, slot)
   ) STRICT;
   CREATE INDEX waiting_messages ON outbox (platform, chat_id, id) WHERE status = 'waiting';
   CREATE TABLE pairings (
     platform TEXT NOT NULL,
     user_id TEXT NOT NULL,
     user_name TEXT NOT NULL,
     chat_id TEXT NOT NULL,
     code TEXT,
     asked_at INTEGER NOT NULL,
     told_at INTEGER NOT NULL,
     approved_at INTEGER,
     PRIMARY KEY (platform, user_id)
   ) STRICT;`,
];
