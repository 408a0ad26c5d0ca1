# A programme officer keeps households in a spreadsheet, and hands it over as CSV or xlsx:
#   connector push household-upload samples/households.csv
# The same file can be pushed again after an edit: only the rows that changed are delivered.
pipelines:
  - slug: household-upload
    name: Households from a spreadsheet
    platform: district-office
    transport: { kind: push }
    format: { columns: [household_id, head, registered, size, roof] }
    id_path: household_id
    mapping:
      kind: template
      template:
        household_id: $.household_id
        head: { $path: $.head, required: true }
        registered: { $path: $.registered, as: date, format: "%Y-%m-%d" }
        size: { $path: $.size, as: integer }
        roof: { $path: $.roof, lookup: { "1": thatch, "2": metal } }
    delivery: { kind: file, path: households.jsonl }
