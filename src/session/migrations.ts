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
];
