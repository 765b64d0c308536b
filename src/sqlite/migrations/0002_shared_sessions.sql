-- The runs that wait to take a session, in the order of their tickets.
CREATE TABLE waiters (
  session INTEGER NOT NULL,
  ticket  INTEGER NOT NULL,
  owner   INTEGER NOT NULL,  -- the number in the name of its lock file
  PRIMARY KEY (session, ticket)
) WITHOUT ROWID;
