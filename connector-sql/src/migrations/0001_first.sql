-- The words in braces are filled in for each database. Times are microseconds since the Unix epoch.
-- An id holds its pipeline above bit 40. States: 0 held, 1 waiting, 2 sending, 3 failed, 4 dead,
-- 5 delivered, 6 superseded, 7 discarded.

-- Two rows a pipeline, which are also its locks: side 0 counts intake, and side 1 changes of state.
-- A state's count is the sum of both.
CREATE TABLE connector_ledgers (
    pipeline BIGINT NOT NULL,
    side BIGINT NOT NULL,
    payloads BIGINT NOT NULL DEFAULT 0,
    records BIGINT NOT NULL DEFAULT 0,
    duplicates BIGINT NOT NULL DEFAULT 0,
    tombstones BIGINT NOT NULL DEFAULT 0,
    aged BIGINT NOT NULL DEFAULT 0,
    head BIGINT NOT NULL DEFAULT 0,
    last_arrival BIGINT,
    held BIGINT NOT NULL DEFAULT 0,
    waiting BIGINT NOT NULL DEFAULT 0,
    sending BIGINT NOT NULL DEFAULT 0,
    failed BIGINT NOT NULL DEFAULT 0,
    dead BIGINT NOT NULL DEFAULT 0,
    delivered BIGINT NOT NULL DEFAULT 0,
    superseded BIGINT NOT NULL DEFAULT 0,
    discarded BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (pipeline, side)
) {clustered};

-- What each hour saw. The ids that it gave out stand in for an index on the time of arrival.
CREATE TABLE connector_hours (
    pipeline BIGINT NOT NULL,
    hour BIGINT NOT NULL,
    side BIGINT NOT NULL,
    received BIGINT NOT NULL,
    delivered BIGINT NOT NULL,
    dead BIGINT NOT NULL,
    first_record BIGINT,
    last_record BIGINT,
    first_payload BIGINT,
    last_payload BIGINT,
    PRIMARY KEY (pipeline, hour, side)
) {clustered};

CREATE TABLE connector_leases (
    pipeline BIGINT NOT NULL,
    kind {bytes} NOT NULL,
    token BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    PRIMARY KEY (pipeline, kind)
) {clustered};

CREATE TABLE connector_payloads (
    id {id},
    first_record BIGINT NOT NULL,
    records BIGINT NOT NULL,
    duplicates BIGINT NOT NULL,
    rejects BIGINT NOT NULL,
    received_at BIGINT NOT NULL,
    size BIGINT NOT NULL,
    request_key BIGINT,
    run {bytes},
    digest {bytes} NOT NULL,
    origin {bytes} NOT NULL
);
CREATE INDEX connector_payloads_by_request ON connector_payloads (request_key) WHERE request_key IS NOT NULL;
CREATE INDEX connector_payloads_by_run ON connector_payloads (run{then_id}) WHERE run IS NOT NULL;

CREATE TABLE connector_bodies (
    id {id},
    body {bytes} NOT NULL
);
-- Compressing them would be a third of the server's work.
{on_postgres} ALTER TABLE connector_bodies ALTER body SET STORAGE EXTERNAL;

-- The ids that a body holds as duplicates. Only an erasure searches it.
CREATE TABLE connector_repeats (
    payload BIGINT NOT NULL,
    id_key BIGINT NOT NULL,
    replay_of BIGINT,
    PRIMARY KEY (payload, id_key)
) {clustered};

-- What a record was when it arrived. Only retention and erasure write here again.
CREATE TABLE connector_arrivals (
    id {id},
    payload BIGINT NOT NULL,
    item BIGINT NOT NULL,
    follows BIGINT NOT NULL,
    reject BIGINT,
    replay_of BIGINT,
    id_key BIGINT,
    external_id {bytes},
    version {bytes},
    digest {bytes} NOT NULL,
    original {bytes}
);
{on_postgres} CREATE INDEX connector_arrivals_by_id_key ON connector_arrivals (id_key{then_id}) WHERE id_key IS NOT NULL;
{on_sqlite} CREATE TABLE connector_id_keys (id_key BIGINT, id BIGINT, PRIMARY KEY (id_key, id)) WITHOUT ROWID;
-- Keys that are not yet in that table, each with its record, as little-endian integers.
{on_sqlite} CREATE TABLE connector_id_log (id {serial}, entries BLOB NOT NULL);

-- Where a record stands. `aged` is 1 from when retention first passes it until its content is wiped.
CREATE TABLE connector_records (
    id {id},
    state BIGINT NOT NULL,
    received_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    attempts BIGINT NOT NULL DEFAULT 0,
    replays BIGINT NOT NULL DEFAULT 0,
    in_doubt BIGINT NOT NULL DEFAULT 0,
    aged BIGINT,
    due_at BIGINT,
    category BIGINT,
    mapping_version BIGINT,
    route BIGINT,
    mapping_profile {bytes},
    call_id {bytes},
    correlation_id {bytes},
    output {bytes},
    decision {bytes},
    error {bytes},
    correction {bytes}
) {often_updated};
CREATE INDEX connector_records_by_state ON connector_records (state{then_id}) WHERE state <> 5;
CREATE INDEX connector_records_by_category ON connector_records (category{then_id}) WHERE category IS NOT NULL;
CREATE INDEX connector_records_in_doubt ON connector_records (in_doubt{then_id}) WHERE in_doubt = 1;
CREATE INDEX connector_records_due ON connector_records ((id >> 40), due_at{then_id}) WHERE state = 3;
CREATE INDEX connector_records_aged ON connector_records ((id >> 40), updated_at) WHERE aged = 1 AND state >= 5;

-- The stretches of records in which a correlation id may be found.
CREATE TABLE connector_correlations (
    correlation_key BIGINT NOT NULL,
    first_record BIGINT NOT NULL,
    last_record BIGINT NOT NULL,
    PRIMARY KEY (correlation_key, first_record, last_record)
) {clustered};

CREATE TABLE connector_tombstones (
    id_key BIGINT NOT NULL,
    pipeline BIGINT NOT NULL,
    digest {bytes} NOT NULL,
    PRIMARY KEY (id_key, pipeline, digest)
) {clustered};

CREATE TABLE connector_documents (
    kind {bytes} NOT NULL,
    name {bytes} NOT NULL,
    revision BIGINT NOT NULL,
    body {bytes} NOT NULL,
    PRIMARY KEY (kind, name)
);

-- `pipeline` is -1 for an entry about none. `record` is the subject, where that is a record.
CREATE TABLE connector_entries (
    id {serial},
    log {bytes} NOT NULL,
    pipeline BIGINT NOT NULL,
    at BIGINT NOT NULL,
    record BIGINT,
    subject_key BIGINT,
    subject {bytes},
    tenant {bytes},
    body {bytes} NOT NULL
);
CREATE INDEX connector_entries_by_log ON connector_entries (log{then_id});
CREATE INDEX connector_entries_by_pipeline ON connector_entries (log, pipeline{then_id});
CREATE INDEX connector_entries_by_age ON connector_entries (pipeline, log, at);
CREATE INDEX connector_entries_by_tenant ON connector_entries (log, tenant{then_id}) WHERE tenant IS NOT NULL;
CREATE INDEX connector_entries_by_subject ON connector_entries (subject_key{then_id}) WHERE subject_key IS NOT NULL;

CREATE TABLE connector_outbox (
    id {serial},
    pipeline BIGINT NOT NULL,
    body {bytes} NOT NULL
);
