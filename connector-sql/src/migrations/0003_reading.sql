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

-- Nobody noted which of a workbook's cells were numbers, so `decimal` must not be applied to them unseen.
UPDATE connector_arrivals
{on_sqlite} SET traits = CAST('{"u":true}' AS BLOB)
{on_postgres} SET traits = '{"u":true}'
WHERE payload IN (
    SELECT p.id FROM connector_payloads p LEFT JOIN connector_bodies b ON b.id = p.id
{on_sqlite} WHERE substr(b.body, 1, 2) = x'504b' OR CAST(p.origin AS TEXT) LIKE '%.xls%'
{on_postgres} WHERE substr(b.body, 1, 2) = 'PK' OR encode(p.origin, 'escape') ILIKE '%.xls%'
);
