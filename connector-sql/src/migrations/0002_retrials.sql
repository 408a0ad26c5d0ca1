-- `changed` is the ledger's `changes` at a record's last move.
ALTER TABLE connector_ledgers ADD COLUMN changes BIGINT NOT NULL DEFAULT 0;
ALTER TABLE connector_records ADD COLUMN changed BIGINT NOT NULL DEFAULT 0;

ALTER TABLE connector_records ADD COLUMN unproven BIGINT NOT NULL DEFAULT 0;
ALTER TABLE connector_records ADD COLUMN retrials BIGINT NOT NULL DEFAULT 0;
CREATE INDEX connector_records_unproven ON connector_records (unproven{then_id}) WHERE unproven = 1;

ALTER TABLE connector_records ADD COLUMN maybe_stored BIGINT NOT NULL DEFAULT 0;
ALTER TABLE connector_records ADD COLUMN overtaken BIGINT NOT NULL DEFAULT 0;
UPDATE connector_records SET maybe_stored = 1 WHERE state <> 5 AND call_id IS NOT NULL;

-- 0 replay, 1 force, 2 reset. The first schema did not say which replays were forced, and sent them all as if they were.
ALTER TABLE connector_records ADD COLUMN resend BIGINT;
CREATE INDEX connector_arrivals_by_source ON connector_arrivals (replay_of) WHERE replay_of IS NOT NULL;
UPDATE connector_records SET resend = 1 WHERE state < 4 AND state <> 5
    AND (replays > 0 OR id IN (SELECT id FROM connector_arrivals WHERE replay_of IS NOT NULL));

-- A record's place in time, where that is not its own payload and item: it is a replay, or its source said it again,
-- perhaps under a newer `version`.
CREATE TABLE connector_places (
    id {id},
    payload BIGINT NOT NULL,
    item BIGINT NOT NULL,
    version {bytes}
);

ALTER TABLE connector_leases ADD COLUMN renewed_at BIGINT NOT NULL DEFAULT 0;
