-- Rows may now hold what an earlier release misreads: the journal's transition `refuseTool`, the mark of an entry that is
-- too large for the search index, that of a removed session in its header, and that of a redacted entry.

-- The search index now has the text of edits, and marks what a search leaves out. It also takes a deleted entry's words out
-- of its pages, for which it has to be told them. The next search refills it.
DROP TABLE search;
CREATE VIRTUAL TABLE search USING fts5 (words, content = '', tokenize = 'ascii');
INSERT INTO search (search, rank) VALUES ('hashsize', 16777216), ('automerge', 16), ('crisismerge', 32), ('secure-delete', 1);
DELETE FROM search_profiles;

-- Tallies now count side calls, subagents and every field that can be read. The next report refills them.
DELETE FROM spend;
UPDATE logs SET tallied = 0;

-- How often a redaction has changed its entries or its journal. What was read before that must not be packed or indexed.
ALTER TABLE logs ADD COLUMN rewrites INTEGER NOT NULL DEFAULT 0;
-- The entries before this seq are missing from `copies`.
ALTER TABLE logs ADD COLUMN copies_from INTEGER NOT NULL DEFAULT 0;
UPDATE logs SET searched = 0, copies_from = length;

-- The entries that repeat a message or an edit, by a hash of that.
CREATE TABLE copies (
  log  INTEGER NOT NULL,
  hash INTEGER NOT NULL,
  seq  INTEGER NOT NULL,
  PRIMARY KEY (log, hash, seq)
) WITHOUT ROWID;

-- Hashes of what has been redacted in a session, so that no import or summary brings it back.
CREATE TABLE redactions (
  id        TEXT NOT NULL,  -- the session's, or its id in a file
  number    INTEGER NOT NULL,
  redaction TEXT NOT NULL,  -- checksummed
  PRIMARY KEY (id, number)
) WITHOUT ROWID;

-- The list that a record is on, and since when: 1 for an open run, 2 to 4 for an unfinished one that is interrupted, parked
-- or abandoned, 5 for a call that awaits approval, and 6 for a storage that sleeps until then. They are filled in the same transaction as this script.
ALTER TABLE records ADD COLUMN list INTEGER;
ALTER TABLE records ADD COLUMN since INTEGER;
CREATE INDEX records_by_list ON records (list, since, session, born) WHERE list IS NOT NULL;

-- The response that is streaming: its latest deltas, and the stretches before those, each under the number after its last.
CREATE TABLE latest_deltas (
  session INTEGER PRIMARY KEY,
  stretch TEXT NOT NULL  -- checksummed
);

CREATE TABLE deltas (
  pos     INTEGER PRIMARY KEY,
  stretch TEXT NOT NULL  -- checksummed
);

-- What a storage of pi-durable has besides its entries.
CREATE TABLE items (
  session INTEGER NOT NULL,
  bucket  TEXT NOT NULL,
  number  INTEGER NOT NULL,
  value   TEXT NOT NULL,  -- checksummed
  PRIMARY KEY (session, bucket, number)
) WITHOUT ROWID;
