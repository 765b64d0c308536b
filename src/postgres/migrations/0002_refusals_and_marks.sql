-- Rows may now hold what an earlier release misreads: the journal's transition `refuseTool`, the mark of an entry
-- that is too large for the search index, and that of a redacted one.

-- Whether the session is hidden, because pi's files no longer hold it.
ALTER TABLE sessions ADD COLUMN is_removed boolean NOT NULL DEFAULT false;

-- The search index now has the text of edits, and marks what a search leaves out. The next search refills it.
TRUNCATE documents, profiles;
UPDATE sessions SET searched = first_own, documents = 0, tokens = 0 WHERE searched > first_own;

-- Tallies now count side calls, subagents and every field that can be read. The next report refills them.
TRUNCATE tallies;
UPDATE sessions SET tallied = first_own WHERE tallied > first_own;

-- A process of the earlier release may still be connected. Without these names it can neither fill the index or the tallies by
-- its own rules, nor delete, fork or import. Its appends fail since `advance` is replaced below.
ALTER TABLE sessions RENAME documents TO document_count;
ALTER TABLE sessions RENAME final_count TO last_count;
ALTER TABLE sessions RENAME first_own TO own_from;

-- A database that publishes all its tables changes no row of one without a key.
ALTER TABLE store ADD PRIMARY KEY (id);

-- A server that has lost its last writes gives out keys and versions again. So a session is also known by its `birth`,
-- and a version by its `writer`. Both are random, or 0 in a row from before this migration.
-- A draft's `sessions.creator` is a random number that each of its writes replaces.
ALTER TABLE heads ADD COLUMN birth bigint NOT NULL DEFAULT 0;

-- Whether the condition holds, which it does if this returns.
CREATE FUNCTION unchanged(holds boolean) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  IF holds IS NOT TRUE THEN
    RAISE 'the session changed while it was read' USING ERRCODE = 'PS003';
  END IF;
  RETURN true;
END $$;

-- The list that a record is on, and since when: 1 for an open run, 2 to 4 for an unfinished one that is interrupted, parked
-- or abandoned, 5 for a call that awaits approval, and 6 for a storage that sleeps until then. The `owner` of an unfinished run is its worker.
ALTER TABLE records ADD COLUMN list bigint, ADD COLUMN since bigint;
UPDATE records r SET list = CASE WHEN call_id IS NULL THEN 1 ELSE 5 END, since = coalesce((
  SELECT round(date_part('epoch', substring(encode(transition, 'escape') FROM '^\{"at":"([^"]+)"')::timestamptz) * 1e3) * 1e3
  FROM transitions t WHERE t.session = r.session AND number = CASE WHEN call_id IS NULL THEN born ELSE changed END), 0)
WHERE owner IS NOT NULL OR position('"status":"awaiting_approval"' IN record) > 0 AND call_id IS NOT NULL;
CREATE INDEX records_by_list ON records (list, since, session, born) WHERE list IS NOT NULL;

-- The response that is streaming.
CREATE TABLE deltas (
  session bigint NOT NULL,
  number  bigint NOT NULL,
  delta   bytea NOT NULL,
  PRIMARY KEY (session, number)
);

-- `deltas` is empty at one moment and large at the next, so these two are planned to use indexes whatever its statistics say.
-- This one stores each delta whose run is open and whose session is at that edition.
CREATE FUNCTION add_deltas(home text, keys bigint[], runs bytea[], editions bigint[], numbers bigint[], texts bytea[])
RETURNS void LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  path text := pg_catalog.set_config('search_path', pg_catalog.quote_ident(home) || ', pg_temp', true);
BEGIN
  INSERT INTO deltas SELECT session, number, delta FROM unnest(keys, runs, editions, numbers, texts) AS given (session, run, edition, number, delta)
  WHERE (SELECT h.edition FROM heads h WHERE key = session) = given.edition
    AND (SELECT list FROM records r WHERE r.session = given.session AND key = run) = 1
  ON CONFLICT (session, number) DO UPDATE SET delta = excluded.delta;
END $$;

-- For each session its count of entries, the number after its last transition, and its deltas from a number on. Given the key
-- of the record of an unfinished run, it also tells whether all open runs are dead.
CREATE FUNCTION news(home text, keys bigint[], times bigint[], firsts bigint[], unfinished bytea)
RETURNS TABLE (entries bigint, next_transition bigint, is_cut_off boolean, numbers bigint[], texts bytea[])
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  path text := pg_catalog.set_config('search_path', pg_catalog.quote_ident(home) || ', pg_temp', true);
BEGIN
  RETURN QUERY SELECT
    (SELECT count FROM heads WHERE key = wanted.session AND (SELECT created FROM sessions WHERE key = wanted.session) = wanted.created),
    (SELECT number + 1 FROM transitions t WHERE t.session = wanted.session ORDER BY number DESC LIMIT 1),
    CASE WHEN unfinished IS NOT NULL THEN (
      SELECT NOT bool_or(coalesce((SELECT expires > clock_timestamp() FROM leases WHERE id = owner), false))
      FROM records r WHERE r.session = wanted.session AND owner IS NOT NULL AND key <> unfinished) END,
    streamed.*
  FROM unnest(keys, times, firsts) WITH ORDINALITY AS wanted (session, created, first, place), LATERAL (
    SELECT array_agg(number), array_agg(delta) FROM (
      SELECT number, delta FROM deltas d WHERE d.session = wanted.session AND number >= first ORDER BY number) ordered) streamed
  ORDER BY place;
END $$;

DROP FUNCTION advance;

-- Makes the next version of a session, with any new entries. It does so only if the session is still at the version
-- `seen` that `seen_writer` made, the `fence` of leases still holds, no entry has one of the `unused` hashes of ids, and no
-- record has one of the `new_keys`.
-- A function is planned once for each connection, and a statement every time. The caller names the schema as `home`, since a name that is kept here would not follow a rename.
CREATE FUNCTION advance(
  home text, session_key bigint, seen bigint, seen_writer bigint, by_writer bigint, fence bigint[], unused bigint[],
  new_keys bytea[], new_state bytea, new_cwd_hash bigint, id_hashes bigint[], kinds bigint[], sums bigint[], texts bytea[],
  clears_deltas boolean
) RETURNS void LANGUAGE plpgsql SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  path text := pg_catalog.set_config('search_path', pg_catalog.quote_ident(home) || ', pg_temp', true);
  first_pos bigint;
  micros bigint := CASE WHEN new_state IS NOT NULL THEN date_part('epoch', clock_timestamp()) * 1e6 END;
BEGIN
  UPDATE heads SET version = seen + 1, writer = by_writer, count = count + cardinality(texts),
    state = coalesce(new_state, state), cwd_hash = coalesce(new_cwd_hash, cwd_hash),
    updated = coalesce(micros, updated), period = coalesce(micros >> 22, period), turn = NULL, turn_ends = NULL
  WHERE key = session_key AND version = seen AND writer = seen_writer
    AND (turn IS NULL OR turn = by_writer OR turn_ends < clock_timestamp())
    AND NOT EXISTS (SELECT FROM entries WHERE id_hash = ANY (unused))
    AND NOT EXISTS (SELECT FROM unnest(new_keys) AS wanted (key)
                    WHERE (SELECT true FROM records WHERE session = session_key AND records.key = wanted.key))
  RETURNING (key << 32) + count - cardinality(texts) INTO first_pos;
  IF NOT FOUND THEN
    PERFORM require(false);
  END IF;
  IF fence <> '{}' THEN
    IF (SELECT count(*) FROM leases WHERE id = ANY (fence) AND expires > clock_timestamp()) < cardinality(fence) THEN
      RAISE 'the lease of a run has ended' USING ERRCODE = 'PS002';
    END IF;
  END IF;
  IF clears_deltas THEN
    DELETE FROM deltas WHERE session = session_key;
  END IF;
  IF cardinality(texts) = 1 THEN
    INSERT INTO entries VALUES (first_pos, id_hashes[1], kinds[1], sums[1], texts[1]);
  ELSIF cardinality(texts) > 1 THEN
    INSERT INTO entries SELECT first_pos + place - 1, id_hash, kind, sum, data
    FROM unnest(id_hashes, kinds, sums, texts) WITH ORDINALITY AS added (id_hash, kind, sum, data, place);
  END IF;
END $$;

-- Adds transitions to a journal, and stores the records that they leave. A run that was started earlier is given with
-- the owner 0, and keeps its own.
CREATE FUNCTION save_journal(
  home text, session_key bigint, numbers bigint[], steps bytea[], keys bytea[], borns bigint[], changes bigint[],
  owners bigint[], call_ids bytea[], operations bytea[], tags bigint[], texts bytea[], lists bigint[], times bigint[]
) RETURNS void LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  path text := pg_catalog.set_config('search_path', pg_catalog.quote_ident(home) || ', pg_temp', true);
BEGIN
  INSERT INTO transitions SELECT session_key, * FROM unnest(numbers, steps);
  INSERT INTO records AS r SELECT session_key, * FROM unnest(keys, borns, changes, owners, call_ids, operations, tags, texts, lists, times)
  ON CONFLICT (session, key) DO UPDATE SET born = least(r.born, excluded.born), changed = excluded.changed,
    owner = CASE WHEN excluded.owner = 0 THEN coalesce(r.owner, 0) ELSE excluded.owner END,
    call_id = excluded.call_id, operation = excluded.operation,
    tagged = coalesce(excluded.tagged, r.tagged), record = excluded.record, list = excluded.list, since = excluded.since;
END $$;

-- Notes who made a version that is being replaced, and drops a few receipts that are a day old.
CREATE FUNCTION keep_receipt(home text, session_key bigint, replaced bigint, its_writer bigint)
RETURNS void LANGUAGE plpgsql SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  path text := pg_catalog.set_config('search_path', pg_catalog.quote_ident(home) || ', pg_temp', true);
BEGIN
  DELETE FROM receipts WHERE session = session_key AND noted < now() - interval '1 day'
    AND version = ANY (ARRAY(SELECT version FROM receipts WHERE session = session_key ORDER BY version LIMIT 4));
  INSERT INTO receipts VALUES (session_key, replaced, its_writer);
END $$;

-- Begins and ends leases, once `advance` has seen the fence hold.
CREATE FUNCTION settle_leases(home text, begun bigint[], holder bigint, milliseconds bigint, ended bigint[])
RETURNS void LANGUAGE plpgsql SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  path text := pg_catalog.set_config('search_path', pg_catalog.quote_ident(home) || ', pg_temp', true);
BEGIN
  IF begun <> '{}' THEN
    INSERT INTO leases SELECT unnest(begun), holder, clock_timestamp() + milliseconds * interval '1 ms'
    ON CONFLICT (id) DO UPDATE SET expires = excluded.expires;
  END IF;
  IF ended <> '{}' THEN
    DELETE FROM leases WHERE id = ANY (ended);
  END IF;
END $$;

-- The `edition` in the state, which a redaction replaces.
ALTER TABLE heads ADD COLUMN edition bigint NOT NULL DEFAULT 0;

-- How often a redaction has changed its entries, and the seq before which they are missing from `copies`.
ALTER TABLE sessions ADD COLUMN rewrites bigint NOT NULL DEFAULT 0, ADD COLUMN copies_from bigint NOT NULL DEFAULT 0;
UPDATE sessions s SET copies_from = coalesce((SELECT count FROM heads WHERE key = s.key), last_count);

-- The entries that repeat a message or an edit. `hash` is `session key << 32 | a hash of that`.
CREATE TABLE copies (
  hash bigint NOT NULL,
  pos  bigint NOT NULL,
  PRIMARY KEY (hash, pos)
);

-- Hashes of what has been redacted in a session, so that no import or summary brings it back.
CREATE TABLE redactions (
  id        bytea NOT NULL,  -- hashed: the session's, or its id in a file
  number    bigint NOT NULL,
  redaction bytea NOT NULL,
  PRIMARY KEY (id, number)
);

-- What a storage of pi-durable has besides its entries. Most commits replace a few.
CREATE TABLE items (
  session bigint NOT NULL,
  bucket  text COLLATE "C" NOT NULL,
  number  bigint NOT NULL,
  value   bytea NOT NULL,
  PRIMARY KEY (session, bucket, number)
) WITH (fillfactor = 80);

-- Removes some ranges of a session's items, and then stores others.
CREATE FUNCTION save_items(
  home text, session_key bigint, emptied text[], firsts bigint[], lasts bigint[], buckets text[], numbers bigint[], texts bytea[]
) RETURNS void LANGUAGE plpgsql SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  path text := pg_catalog.set_config('search_path', pg_catalog.quote_ident(home) || ', pg_temp', true);
  gone record;
BEGIN
  FOR gone IN SELECT * FROM unnest(emptied, firsts, lasts) AS ranges (name, low, high) LOOP
    DELETE FROM items WHERE session = session_key AND bucket = gone.name AND number BETWEEN gone.low AND gone.high;
  END LOOP;
  INSERT INTO items AS i SELECT session_key, * FROM unnest(buckets, numbers, texts)
  ON CONFLICT (session, bucket, number) DO UPDATE SET value = excluded.value WHERE i.value <> excluded.value;
END $$;

-- Whoever may use `entries` may use the new tables in the same way.
DO $$ DECLARE granted record; BEGIN
  FOR granted IN SELECT grantee, privilege_type FROM pg_class, aclexplode(relacl) WHERE oid = 'entries'::regclass AND grantee <> relowner LOOP
    EXECUTE format('GRANT %s ON copies, deltas, items, redactions TO %s', granted.privilege_type,
      CASE granted.grantee WHEN 0 THEN 'PUBLIC' ELSE granted.grantee::regrole::text END);
  END LOOP;
END $$;

-- Makes the next version and edition of some sessions. It does so only if they still have these counts and editions, and no other
-- session shares an entry at one of the `positions`. The lock makes a fork that is being published come wholly before or after.
CREATE FUNCTION begin_editions(
  home text, by_writer bigint, keys bigint[], counts bigint[], seen bigint[], editions bigint[], states bytea[], positions bigint[]
) RETURNS void LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  path text := pg_catalog.set_config('search_path', pg_catalog.quote_ident(home) || ', pg_temp', true);
BEGIN
  PERFORM FROM heads WHERE key = ANY (keys) ORDER BY key FOR UPDATE;
  PERFORM require((SELECT count(*) FROM heads JOIN unnest(keys, counts, seen) AS wanted (key, count, edition) USING (key, count, edition)) = cardinality(keys)
    AND NOT EXISTS (SELECT FROM unnest(positions) AS place JOIN loans ON pos >> 32 = place >> 32 JOIN heads ON key = session
                    WHERE place >= pos AND place < pos + length AND session <> ALL (keys)));
  PERFORM keep_receipt(home, key, version, writer) FROM heads WHERE key = ANY (keys) AND version > 0;
  UPDATE heads SET version = version + 1, writer = by_writer, edition = given.edition, state = given.state, turn = NULL, turn_ends = NULL
  FROM unnest(keys, editions, states) AS given (key, edition, state) WHERE heads.key = given.key;
END $$;

-- Stores an entry in the place of another, or in a hole of its log, and in the search index if that has come so far.
-- The row of the log is locked first, so whoever is filling a cache from it has either finished or will be refused.
CREATE FUNCTION put_entries(
  home text, positions bigint[], id_hashes bigint[], kinds bigint[], sums bigint[], texts bytea[],
  sizes bigint[], token_keys text[], token_texts text[], profile_bytes bytea[], time_bytes bytea[], stale_tallies bigint[]
) RETURNS void LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  path text := pg_catalog.set_config('search_path', pg_catalog.quote_ident(home) || ', pg_temp', true);
  place bigint;
  is_searched boolean;
  old_size bigint;
BEGIN
  UPDATE sessions SET rewrites = rewrites + 1, own_from = least(own_from, lowest)
  FROM (SELECT pos >> 32, min(pos & 4294967295) FROM unnest(positions) AS pos GROUP BY 1) AS logs (log, lowest) WHERE key = log;
  FOR i IN 1 .. cardinality(positions) LOOP
    place := positions[i];
    INSERT INTO entries VALUES (place, id_hashes[i], kinds[i], sums[i], texts[i])
    ON CONFLICT (pos) DO UPDATE SET sum = excluded.sum, data = excluded.data;
    IF place = ANY (stale_tallies) THEN
      DELETE FROM tallies WHERE pos = (SELECT max(pos) FROM tallies WHERE pos BETWEEN place >> 32 << 32 AND place);
    END IF;
    SELECT searched > place & 4294967295 INTO is_searched FROM sessions WHERE key = place >> 32;
    CONTINUE WHEN NOT is_searched;
    DELETE FROM documents WHERE pos = place RETURNING size INTO old_size;
    IF sizes[i] IS NOT NULL THEN
      INSERT INTO documents VALUES (place, sizes[i], token_keys[i]::integer[], token_texts[i]);
    END IF;
    UPDATE sessions SET document_count = document_count + num_nonnulls(sizes[i]) - num_nonnulls(old_size),
      tokens = tokens + coalesce(sizes[i], 0) - coalesce(old_size, 0) WHERE key = place >> 32;
    UPDATE profiles SET profiles = overlay(profiles PLACING profile_bytes[i] FROM (place - pos + 1)::integer)
    WHERE log = place >> 32 AND place < pos + length(profiles)
      AND pos = (SELECT max(pos) FROM profiles WHERE log = place >> 32 AND pos <= place);
    IF NOT FOUND THEN
      INSERT INTO profiles VALUES (place >> 32, place, profile_bytes[i], time_bytes[i]);
    END IF;
  END LOOP;
END $$;
