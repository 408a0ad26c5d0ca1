-- `sealed` counts the tombstones under the secret key, and `tombstones` the others. `keyless` is 1 once a process that
-- lacks that key has taken in a payload.
ALTER TABLE connector_ledgers ADD COLUMN sealed BIGINT NOT NULL DEFAULT 0;
ALTER TABLE connector_ledgers ADD COLUMN keyless BIGINT NOT NULL DEFAULT 0;

-- What retention and erasure used to leave behind.
UPDATE connector_records SET error = NULL WHERE state IN (5, 6) AND error IS NOT NULL
    AND (SELECT original IS NULL FROM connector_arrivals a WHERE a.id = connector_records.id);
UPDATE connector_payloads SET origin = {origin_less_proof}
WHERE origin <> {origin_less_proof} AND NOT EXISTS (SELECT 1 FROM connector_bodies b WHERE b.id = connector_payloads.id);
