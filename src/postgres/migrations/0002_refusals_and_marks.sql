-- Rows may now hold what an earlier release misreads: the journal's transition `refuseTool`, and the mark of an entry
-- that is too large for the search index.

-- Whether the session is hidden, because pi's files no longer hold it.
ALTER TABLE sessions ADD COLUMN is_removed boolean NOT NULL DEFAULT false;

-- The search index now has the text of edits, and marks what a search leaves out. The next search refills it.
TRUNCATE documents, profiles;
UPDATE sessions SET searched = first_own, documents = 0, tokens = 0 WHERE searched > first_own;
