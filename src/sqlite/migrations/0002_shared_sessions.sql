-- The runs that wait to take a session, in the order of their tickets.
CREATE TABLE waiters (
  session INTEGER NOT NULL,
  ticket  INTEGER NOT NULL,
  owner   INTEGER NOT NULL,  -- the number in the name of its lock file
  PRIMARY KEY (session, ticket)
) WITHOUT ROWID;

-- A hash of each top-level key and plain value in the metadata of a session or a payer. It is filled for
-- the sessions of version 1 in the same transaction as this script.
CREATE TABLE metadata_terms (
  term    INTEGER NOT NULL,
  session INTEGER NOT NULL,
  PRIMARY KEY (term, session)
) WITHOUT ROWID;
CREATE INDEX metadata_terms_by_session ON metadata_terms (session);

-- Whose a deleted session was, while forks share its entries or its spend is kept.
CREATE TABLE payers (
  session INTEGER PRIMARY KEY,
  is_kept INTEGER NOT NULL,  -- whether its spend is in kept_spend, and no longer read from its log
  payer   TEXT               -- checksummed; NULL once it has been forgotten
);

-- A day's worth of a deleted session's spend, from the entry that was at `pos` on.
CREATE TABLE kept_spend (
  pos   INTEGER PRIMARY KEY,
  tally TEXT NOT NULL,  -- checksummed
  parts BLOB NOT NULL   -- checksummed: each entry's own tally, for a period that splits the day
);
