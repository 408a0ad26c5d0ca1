-- Where a record's text lies in its payload's body. The stored body then leaves that text out.
ALTER TABLE connector_arrivals ADD COLUMN body_at BIGINT;

-- What the installments of a payload that is not yet whole have brought, as JSON. Their ids are above the ledger's.
ALTER TABLE connector_ledgers ADD COLUMN progress {bytes};
ALTER TABLE connector_childless ADD COLUMN payload BIGINT;

-- The `id_key` of a record that many others of its id came before, by which it is found in any state.
ALTER TABLE connector_records ADD COLUMN busy_key BIGINT;
UPDATE connector_records SET busy_key = (SELECT id_key FROM connector_arrivals a WHERE a.id = connector_records.id)
WHERE id IN (
    SELECT id FROM (
        SELECT id, row_number() OVER (PARTITION BY id_key ORDER BY id) AS nth FROM connector_arrivals
        WHERE id_key IS NOT NULL AND (follows = 1 OR substr(external_id, 1, 7) = CAST('erased:' AS {bytes}))
    ) AS ranked WHERE nth >= 16
);
CREATE INDEX connector_records_busy ON connector_records (busy_key, state, maybe_stored{then_id})
    WHERE busy_key IS NOT NULL;
