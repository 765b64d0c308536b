-- No table changes, but rows may now hold what an earlier release misreads: the journal's transition `refuseTool`,
-- the mark of an entry that is too large for the search index, and that of a removed session in its header.

-- The search index now has the text of edits, and marks what a search leaves out. The next search refills it.
INSERT INTO search (search) VALUES ('delete-all');
DELETE FROM search_profiles;
UPDATE logs SET searched = 0;
