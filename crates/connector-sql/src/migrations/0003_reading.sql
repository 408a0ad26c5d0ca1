-- Parents in which `each` found no member. `unmatched` counts them since its path last matched.
ALTER TABLE connector_ledgers ADD COLUMN childless BIGINT NOT NULL DEFAULT 0;
ALTER TABLE connector_ledgers ADD COLUMN unmatched BIGINT NOT NULL DEFAULT 0;
ALTER TABLE connector_payloads ADD COLUMN childless BIGINT NOT NULL DEFAULT 0;

-- A short digest of each, so that one which comes again is counted once.
CREATE TABLE connector_childless (
    pipeline BIGINT NOT NULL,
    parent BIGINT NOT NULL,
    PRIMARY KEY (pipeline, parent)
) {clustered};

-- What the reader knew of a record that its text does not show.
ALTER TABLE connector_arrivals ADD COLUMN traits {bytes};
