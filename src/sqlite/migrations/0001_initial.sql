-- A `pos` is `log key << 32 | seq`. A sealed value is JSON behind a checksum (see seal.rs).
-- Ids, paths from headers and labels' targets are spelt as inside a JSON string.

CREATE TABLE facts (
  name  TEXT PRIMARY KEY,
  value INTEGER NOT NULL
) WITHOUT ROWID;

-- Only a row with an id is visible. One without is being built, or else has been deleted.
CREATE TABLE sessions (
  key         INTEGER PRIMARY KEY AUTOINCREMENT,
  id          TEXT UNIQUE,
  builder     INTEGER,  -- the presence token of whoever is building it
  cwd         TEXT,
  created_at  INTEGER,  -- microseconds since 1970, like every time here
  active_at   INTEGER,  -- orders `list`; may trail logs.updated_at by a second
  parent_file TEXT,     -- for an imported fork, the sources.alias of its parent
  header      TEXT      -- sealed
);
CREATE INDEX sessions_by_activity ON sessions (active_at);
CREATE INDEX sessions_by_cwd ON sessions (cwd, active_at);
CREATE INDEX sessions_by_parent ON sessions (parent_file) WHERE parent_file IS NOT NULL;

-- The entries that the session with the same key wrote itself. A log outlives its session while
-- another borrows from it.
CREATE TABLE logs (
  key         INTEGER PRIMARY KEY,
  length      INTEGER NOT NULL,
  updated_at  INTEGER NOT NULL,
  loose_from  INTEGER NOT NULL,  -- no entry before this seq waits to be packed
  loose_bytes INTEGER NOT NULL,
  searched    INTEGER NOT NULL DEFAULT 0,  -- entries before this seq are in `search`
  tallied     INTEGER NOT NULL DEFAULT 0,  -- and before this one in `spend`
  head        TEXT  -- sealed derived state; NULL once the session is deleted
);

-- One entry's JSON, or (packed) a zstd frame of consecutive entries with a newline between them.
CREATE TABLE chunks (
  pos    INTEGER PRIMARY KEY,
  count  INTEGER NOT NULL,
  kinds  INTEGER NOT NULL,  -- a bit for each entry type inside
  size   INTEGER NOT NULL,  -- unpacked
  packed INTEGER NOT NULL,
  sum    INTEGER NOT NULL,
  data   BLOB NOT NULL
);

-- A session's entries from `seq` on are the `length` entries at `pos` in another log.
CREATE TABLE loans (
  session INTEGER NOT NULL,
  seq     INTEGER NOT NULL,
  length  INTEGER NOT NULL,
  pos     INTEGER NOT NULL,
  PRIMARY KEY (session, seq)
) WITHOUT ROWID;
CREATE INDEX loans_by_pos ON loans (pos);

-- Hashes of entry ids, apart from the latest few, which are in logs.head.
CREATE TABLE entry_ids (
  log  INTEGER NOT NULL,
  hash INTEGER NOT NULL,
  seq  INTEGER NOT NULL,
  PRIMARY KEY (log, hash, seq)
) WITHOUT ROWID;

CREATE TABLE labels (
  session INTEGER NOT NULL,
  target  TEXT NOT NULL,
  label   TEXT NOT NULL,  -- sealed
  PRIMARY KEY (session, target)
) WITHOUT ROWID;

-- The settings at the entries from `pos` until the session's next mark.
CREATE TABLE marks (
  pos  INTEGER PRIMARY KEY,
  mark TEXT NOT NULL  -- sealed
);

-- What has been imported. A row whose session is gone keeps it from coming back.
CREATE TABLE sources (
  file    TEXT NOT NULL,  -- from the database's folder if it lies below that, else absolute
  origin  TEXT NOT NULL,  -- the session's id in the file
  alias   TEXT NOT NULL,
  session INTEGER,
  receipt TEXT NOT NULL,  -- sealed
  PRIMARY KEY (file, origin)
) WITHOUT ROWID;
CREATE INDEX sources_by_alias ON sources (alias);
CREATE INDEX sources_by_origin ON sources (origin);
CREATE INDEX sources_by_session ON sources (session);

CREATE TABLE unreadable (
  session INTEGER NOT NULL,
  line    INTEGER NOT NULL,
  bytes   BLOB NOT NULL  -- zstd
);
CREATE INDEX unreadable_by_line ON unreadable (session, line);

-- The journal: every transition, the records they fold to, and the host's own values.
CREATE TABLE transitions (
  pos        INTEGER PRIMARY KEY,
  transition BLOB NOT NULL  -- sealed
);

CREATE TABLE records (
  session INTEGER NOT NULL,
  kind    TEXT NOT NULL,
  id      TEXT NOT NULL,
  scope   TEXT NOT NULL,     -- a tool call's entry id
  born    INTEGER NOT NULL,  -- the transition that made it
  changed INTEGER NOT NULL,  -- the last that changed it, which holds a call's result
  tag     TEXT,              -- a running run's presence token, or a call's operation id
  tagged  INTEGER,           -- the transition that set the tag
  record  BLOB NOT NULL,     -- sealed
  PRIMARY KEY (session, kind, id, scope)
) WITHOUT ROWID;
CREATE INDEX records_by_tag ON records (session, kind, tag, tagged) WHERE tag IS NOT NULL;
CREATE INDEX calls_by_age ON records (session, id, born) WHERE kind = 'call';

CREATE TABLE turn_events (
  pos     INTEGER PRIMARY KEY,
  turn    TEXT NOT NULL,
  event   BLOB NOT NULL  -- sealed
);
CREATE INDEX turn_events_by_turn ON turn_events (turn);

CREATE TABLE event_counters (
  session INTEGER PRIMARY KEY,
  last    INTEGER NOT NULL
);

CREATE TABLE host_state (
  session INTEGER PRIMARY KEY,
  state   BLOB NOT NULL  -- sealed
);

-- Caches, filled when asked. In `search` the rowid is a pos, and the words come already split and folded.
CREATE VIRTUAL TABLE search USING fts5 (words, content = '', contentless_delete = 1, tokenize = 'ascii');

CREATE TABLE spend (
  pos   INTEGER PRIMARY KEY,
  tally TEXT NOT NULL  -- sealed
);
