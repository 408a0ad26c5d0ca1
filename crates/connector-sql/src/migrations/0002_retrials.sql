-- `changed` is the ledger's `changes` at a record's last move.
ALTER TABLE connector_ledgers ADD COLUMN changes BIGINT NOT NULL DEFAULT 0;
ALTER TABLE connector_records ADD COLUMN changed BIGINT NOT NULL DEFAULT 0;

ALTER TABLE connector_records ADD COLUMN unproven BIGINT NOT NULL DEFAULT 0;
ALTER TABLE connector_records ADD COLUMN retrials BIGINT NOT NULL DEFAULT 0;
CREATE INDEX connector_records_unproven ON connector_records (unproven{then_id}) WHERE unproven = 1;

-- 0 replay, 1 force, 2 reset. The first schema did not say which replays were forced, and sent them all as if they were.
ALTER TABLE connector_records ADD COLUMN resend BIGINT;
CREATE INDEX connector_arrivals_by_source ON connector_arrivals (replay_of) WHERE replay_of IS NOT NULL;
UPDATE connector_records SET resend = 1 WHERE state < 4 AND state <> 5
    AND (replays > 0 OR id IN (SELECT id FROM connector_arrivals WHERE replay_of IS NOT NULL));

-- A record's place in time, where that is not its own payload and item: it is a replay, or its source said it again.
CREATE TABLE connector_places (
    id {id},
    payload BIGINT NOT NULL,
    item BIGINT NOT NULL
);

ALTER TABLE connector_leases ADD COLUMN renewed_at BIGINT NOT NULL DEFAULT 0;
