-- The log of events. Each call adds to it, so it has no index to keep.
CREATE TABLE connector_events (
    id {serial},
    pipeline BIGINT NOT NULL,
    at BIGINT NOT NULL,
    body {bytes} NOT NULL
);

-- So many `items` of a payload, from `place` on, repeat the records from `record` on.
CREATE TABLE connector_duplicates (
    payload BIGINT NOT NULL,
    place BIGINT NOT NULL,
    items BIGINT NOT NULL,
    record BIGINT,
    PRIMARY KEY (payload, place)
) {clustered};

ALTER TABLE connector_outbox ADD COLUMN traceparent {bytes};
