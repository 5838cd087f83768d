-- The store's schema, built into the binary. A change to it needs a new user_version and a
-- migration in modules/store/migrate.c.
PRAGMA application_id = 0x72747279; -- "rtry"
PRAGMA user_version = 2;

-- A log that has blocks here, with its account as an entry of the progress topic has it.
CREATE TABLE log (
    lineage INTEGER PRIMARY KEY,
    crc32   INTEGER NOT NULL,
    account BLOB    NOT NULL
);

-- A log's records for one route. The id is a hash of the other columns.
CREATE TABLE queue (
    id         INTEGER PRIMARY KEY,
    lineage    INTEGER NOT NULL,
    source     TEXT    NOT NULL,
    group_id   TEXT    NOT NULL,
    target     TEXT    NOT NULL,
    traits     INTEGER NOT NULL, -- modules/store/queues.h
    dependency TEXT    NOT NULL
);

-- The blocks in order of release. `entries` has three varints for each record: its offset less the
-- block's, its timestamp XOR the one before, and the size of its wrapper.
CREATE TABLE waiting (
    queue_id INTEGER NOT NULL,
    due_ms   INTEGER NOT NULL,
    offset   INTEGER NOT NULL,
    block_id INTEGER NOT NULL,
    count    INTEGER NOT NULL,
    crc32    INTEGER NOT NULL, -- SQLite does not notice damage inside a value.
    entries  BLOB    NOT NULL,
    PRIMARY KEY (queue_id, due_ms, offset, block_id)
) WITHOUT ROWID;

-- Apart from `waiting`, so that counting does not read payloads.
CREATE TABLE block (
    id       INTEGER PRIMARY KEY,
    crc32    INTEGER NOT NULL,
    wrappers BLOB    NOT NULL
);

-- The records of each key that is kept in order: modules/store/key_rows.h.
CREATE TABLE ordered (
    key_id   INTEGER NOT NULL,
    position INTEGER NOT NULL,
    queue_id INTEGER NOT NULL,
    offset   INTEGER NOT NULL,
    due_ms   INTEGER NOT NULL,
    after    INTEGER NOT NULL,
    PRIMARY KEY (key_id, position, queue_id, offset)
) WITHOUT ROWID;

-- The records that have a schedule id: modules/store/schedule_rows.h.
CREATE TABLE schedule (
    queue_id INTEGER NOT NULL,
    offset   INTEGER NOT NULL,
    due_ms   INTEGER NOT NULL,
    id       TEXT    NOT NULL,
    PRIMARY KEY (queue_id, offset)
) WITHOUT ROWID;
CREATE INDEX schedule_by_id ON schedule (id);

-- How far the state topic and the dead-letter topic have been read.
CREATE TABLE read_position (
    topic               TEXT    NOT NULL,
    partition           INTEGER NOT NULL,
    next                INTEGER NOT NULL,
    witness_offset      INTEGER NOT NULL,
    witness_fingerprint INTEGER NOT NULL,
    PRIMARY KEY (topic, partition)
) WITHOUT ROWID;

-- A copy of the state topic. `topic`, `partition` and `offset` say where the record in question stands.
CREATE TABLE decision (
    kind      INTEGER NOT NULL,
    name      TEXT    NOT NULL,
    crc32     INTEGER NOT NULL,
    value     BLOB    NOT NULL,
    topic     TEXT    NOT NULL,
    partition INTEGER NOT NULL,
    offset    INTEGER NOT NULL,
    -- Without the checksum that a dead letter's name has in front, which would scatter the index.
    tail      TEXT AS (substr(name, instr(name, '/') + 10)),
    record_ms  INTEGER NOT NULL, -- The time of the record in question; 0 if the value has none.
    covers_ms  INTEGER NOT NULL, -- modules/store/decision_rows.h explains these two.
    written_ms INTEGER NOT NULL,
    UNIQUE (kind, tail, name)
);
CREATE INDEX decision_by_record ON decision (topic, partition, offset);
CREATE INDEX decision_by_age ON decision (written_ms);

CREATE TABLE cause (
    id         INTEGER PRIMARY KEY,
    topic      TEXT    NOT NULL,
    group_id   TEXT    NOT NULL,
    reason     INTEGER NOT NULL,
    error_type TEXT    NOT NULL,
    pattern    TEXT    NOT NULL,
    count      INTEGER NOT NULL,
    bytes      INTEGER NOT NULL
);

-- The unresolved dead letters, each by its latest death. seq is that time in milliseconds << 20 | its
-- partition and a counter, so the table and each of its indexes are in order of time. `serial` counts in order of
-- indexing.
--
-- An index in random order would have a page written for each row. Ids come nearly in order; hashes
-- do not, so they are indexed within each `batch`, and a search looks into every batch.
CREATE TABLE dead (
    seq        INTEGER PRIMARY KEY,
    serial     INTEGER NOT NULL,
    cause_id   INTEGER NOT NULL,
    partition  INTEGER NOT NULL,
    offset     INTEGER NOT NULL, -- -1 once its topic has been replaced
    size       INTEGER NOT NULL,
    key_hash   INTEGER,
    request_id_hash INTEGER,
    reason     INTEGER NOT NULL,
    topic      TEXT    NOT NULL,
    group_id   TEXT    NOT NULL,
    name       TEXT    NOT NULL,
    error      TEXT    NOT NULL,
    id         TEXT    AS (substr(name, instr(name, '/') + 10)),
    batch      INTEGER AS (serial >> 14),
    copied_ms  INTEGER NOT NULL, -- When retryd last copied it forward, or 0.
    order_key  INTEGER -- The key that it blocks, as `ordered` has it.
);
CREATE INDEX dead_by_order_key ON dead (order_key) WHERE order_key IS NOT NULL;
CREATE INDEX dead_by_cause ON dead (cause_id);
CREATE INDEX dead_by_id ON dead (id);
CREATE INDEX dead_by_key ON dead (batch, key_hash);
CREATE INDEX dead_by_request_id ON dead (batch, request_id_hash);
CREATE INDEX dead_by_offset ON dead (partition, offset);

-- The rows of `dead` from first_seq up to the next span's; modules/store/dead_spans.h explains it.
CREATE TABLE dead_span (
    first_seq INTEGER PRIMARY KEY,
    count     INTEGER NOT NULL,
    runs      BLOB    NOT NULL
);

-- Apart from `dead`, so that scanning the index does not read payloads.
CREATE TABLE dead_body (
    serial  INTEGER PRIMARY KEY AUTOINCREMENT,
    crc32   INTEGER NOT NULL,
    wrapper BLOB NOT NULL
);

-- Where the other copies stand of a dead letter that is on its topic more than once.
CREATE TABLE dead_copy (
    partition INTEGER NOT NULL,
    offset    INTEGER NOT NULL,
    name      TEXT    NOT NULL,
    PRIMARY KEY (partition, offset)
) WITHOUT ROWID;
CREATE INDEX dead_copy_by_name ON dead_copy (name);

-- How many dead letters each job has resolved, counted in the transaction that reads each decision.
CREATE TABLE job (
    mark INTEGER PRIMARY KEY,
    done INTEGER NOT NULL
);

CREATE TABLE counter (
    name  TEXT PRIMARY KEY,
    value INTEGER NOT NULL
) WITHOUT ROWID;
