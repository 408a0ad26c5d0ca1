-- A withdrawal of its id came while it was unsettled. It is a hint, so a payload that is undone may leave it behind.
ALTER TABLE connector_arrivals ADD COLUMN withdrawn_since BIGINT NOT NULL DEFAULT 0;
ALTER TABLE connector_payloads ADD COLUMN withdrawals BIGINT NOT NULL DEFAULT 0;

-- For each id that a parent has ever listed, one of its records.
CREATE TABLE connector_members (
    pipeline BIGINT NOT NULL,
    parent BIGINT NOT NULL,
    record BIGINT NOT NULL,
    PRIMARY KEY (pipeline, parent, record)
) {clustered};
