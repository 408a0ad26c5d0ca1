pipelines:
  - slug: households
    name: Household survey
    platform: partner-mis
    transport:
      kind: webhook
      verify: { kind: hmac_sha256, secret: "{secret}" }
    records_path: households
    id_path: $.id
    mapping:
      kind: template
      template:
        household_id: $.id
        village: $.village
        size: { $path: $.members, as: integer }
        monthly_grant: $.grant
    schema:
      type: object
      required: [household_id, size]
      properties:
        size: { type: integer, minimum: 1 }
    sender: coop-1
    register: Household
    delivery:
      kind: openg2p
      url: "{registry}"
      data_model: HOUSEHOLD_V1
      layout: list
      max_attempts: 1
