# A partner posts households to /webhook/by-slug/partner-households, signed with a secret that you share:
#   X-Hub-Signature-256: sha256=HEX, the HMAC-SHA256 of the body
# partner-households.json is such a body.
pipelines:
  - slug: partner-households
    name: Households from the partner's system
    platform: partner-mis
    transport:
      kind: webhook
      verify: { kind: hmac_sha256, secret: { env: PARTNER_SECRET } }
    records_path: data.items
    id_path: $.id
    version_path: $.updated_at
    ignore_paths: [$.synced_at]
    row_annotations: { programme: cash }
    mapping:
      kind: template
      template:
        household_id: $.id
        head: { given: $.first, family: $.last }
        size: { $path: $.size, as: integer }
        grant: $.grant
        programme: $.programme
    schema:
      type: object
      required: [household_id, size]
      properties: { size: { minimum: 1 } }
    sender: coop-1
    register: Household
    delivery:
      kind: openg2p
      url: http://127.0.0.1:8002
      data_model: HOUSEHOLD_V1
      layout: single
