# Every key that a manifest can have. It must go on applying in every later release: add to it, and change nothing.
$schema: manifest.schema.json
pipelines:
  - slug: everything
    id: 6f1c1c0e-8d0b-4a57-9d55-0c3f0c6d2a11
    name: Household survey
    tenant: north
    platform: partner-mis
    direction: import
    transport:
      kind: rest
      url: https://source.example/people
      method: POST
      query: { status: active }
      headers: { Accept-Language: fr }
      body: { fields: all }
      params_in: body
      passing_statuses: [409]
      interval: 5m
      timeout: 60s
      records_path: results
      max_pages: 100
      reread_every: 7d
      cursor:
        kind: time
        path: $.updated_at
        param: filter
        template: "updated_at ge {cursor}"
        overlap: 5m
        ascending: true
        zone: Africa/Nairobi
        read_format: "%Y-%m-%d %H:%M:%S"
        write_format: "%Y-%m-%dT%H:%M:%S"
        start: "2026-01-01 00:00:00"
      paging: { kind: page, param: page, size_param: per_page, size: 100, first: 0, more_path: $.more }
      ignore_signs: [$.total, X-Total-Count]
      <<: &network
        proxy: http://proxy.example:3128
        ca_certificate: |
          -----BEGIN CERTIFICATE-----
          MIIBfDCCASGgAwIBAgIUVIeh9lh3f5u5gRTNZyoGgvTXPzAwCgYIKoZIzj0EAwIw
          EjEQMA4GA1UEAwwHRXhhbXBsZTAgFw0yNjEyMjUyMDQxNTVaGA8yMTI2MTIwMTIw
          NDE1NVowEjEQMA4GA1UEAwwHRXhhbXBsZTBZMBMGByqGSM49AgEGCCqGSM49AwEH
          A0IABDcNpYCLDDrF33pyybbl9TZ1poqL1mfrtMmH8XDs1LEN7UwP+5CknKTRU6dJ
          nTEKzM1c0qyYUjLE81TuiDEA54SjUzBRMB0GA1UdDgQWBBRYh5wbH3t97G4hqyJS
          dZC9t419PTAfBgNVHSMEGDAWgBRYh5wbH3t97G4hqyJSdZC9t419PTAPBgNVHRMB
          Af8EBTADAQH/MAoGCCqGSM49BAMCA0kAMEYCIQC5KvUTnDvAisPAGxt7A6KpeBZN
          Dx0elHiu9ONKmqQVOwIhAMQlJng2A2OW+F2kEFUs6Ki1xcpAJ/xcgqS4qsBc8HFO
          -----END CERTIFICATE-----
      verify:
        kind: hmac_sha256
        secret: &secret { env: SOME_SECRET }
        second_secret: *secret
        header: X-Signature
        style: stripe
        tolerance: 5m
    authentication:
      kind: oauth2_client_credentials
      <<: &client
        token_url: https://login.example/token
        query: { realm: a }
        client_id: connector
        client_secret: *secret
        scope: people
        client_auth: basic
        parameters: { audience: people }
    format: { kind: json, decimal: "." }
    records_path: data.items
    each: { path: $.members, parent_as: household }
    id_path: [$.household.id, $.id]
    version_path: $.updated_at
    ignore_paths: [$.synced_at]
    row_annotations: { programme: cash }
    mapping:
      kind: template
      template:
        id: { $path: $.id, as: string, required: true }
        born: { $path: $.dob, as: date, format: "%d/%m/%Y" }
        sex: { $path: $.sex, lookup: { "1": male, "2": female }, default: unknown }
        crops: { $path: $.crops, split: " " }
        name: { $join: [$.first, $.last], separator: " " }
        plots: { $each: $.plots, template: { area: $.area, owner: $parent.id } }
        currency: { $const: $ }
    schema: { type: object, required: [id] }
    sender: coop-1
    register: Individual
    delivery:
      kind: openg2p
      url: https://registry.example
      data_model: INDIVIDUAL_V1
      layout: list
      records_at: message.payload
      signature: { at: header.signature, over: message }
      query: { register_id: 7 }
      authentication: { kind: static_token, token: *secret, header: X-Token, prefix: "Token " }
      batch_size: 50
      interval: 100ms
      timeout: 30s
      max_attempts: 5
      retry_delay: 5s
      concurrency: 1
      skip_unchanged: true
      provenance_as: provenance
      <<:
        - *network
        - &receiver
          signing_key: { env: SOME_SIGNING_KEY }
          kid: key-1
          success: { path: $.status, equals: ok }
          correlation_id_path: $.id
          record_errors: { path: $.errors, record: $.row, counts_from: 1, reason: $.message }
    stamp: mis-import/2
    retention: 90d
    quiet_after: 2d
    enabled: true
    paused: true

  - slug: by-next-url
    transport:
      kind: rest
      url: https://source.example/people
      paging: { kind: next_url, path: $.next, more_path: $.more }
      verify: { kind: standard_webhooks, secret: &whsec { env: SOME_WHSEC }, second_secret: *whsec, tolerance: 5m }
    authentication: { kind: oauth2_password, username: reader, password: *secret, <<: *client }
    format: { kind: jsonl, decimal: "." }
    mapping: { kind: jmespath, expression: "{id: id}" }
    sender: coop-1
    register: Individual
    delivery:
      kind: openg2p
      url: https://registry.example
      data_model: DCI
      layout: single
      envelope: dci
      reg_record_type: Person
      record_errors: { record: $.id, matches: $.id }

  - slug: by-token
    transport:
      kind: rest
      url: https://source.example/people
      paging: { kind: token, path: $.next_token, param: token, more_path: $.more }
      verify: { kind: shared_token, secret: *secret, second_secret: *secret, header: X-Token }
    authentication: { kind: static_token, token: *secret, query: api_key }
    format: { kind: csv, <<: &table { separator: ";", encoding: windows-1252, sheet: People, header_row: 2, columns: [id],
      multiline: true, decimal: ",", missing: [NA, -99] } }
    mapping: { profile: person, version: 1 }
    allow_plain_http: true
    direction: export
    delivery:
      kind: http
      url: https://partner.example/people
      method: PUT
      query: { sig: { env: SOME_SECRET } }
      headers: { X-Programme: cash }
      layout: list
      records_at: people
      record_errors: { path: $.errors, record: $.id, matches: $.id, counts_from: 0, reason: $.message }
      <<: [*network, *receiver]

  - slug: by-offset
    transport:
      kind: rest
      url: https://source.example/people
      paging: { kind: offset, param: offset, size_param: limit, size: 100, first: 0, more_path: $.more }
      verify: { kind: shared_token, secret: *secret, query: token }
    authentication: { kind: basic, username: reader, password: *secret }
    format: { kind: tsv, <<: *table }
    delivery: &file { kind: file, path: out.jsonl }

  - slug: by-link-header
    transport:
      kind: rest
      url: https://source.example/people
      paging: { kind: link_header }
      verify: { kind: basic, username: partner, password: *secret, second_password: *secret }
    authentication: { kind: none }
    format: { kind: xlsx, <<: *table }
    delivery: *file

  - slug: odk-form
    transport:
      kind: odk_central
      url: https://central.example
      project: 1
      form: household
      draft: true
      review_states: [approved]
      attachments: true
      attachment_bytes: 1000000
      page_size: 250
      overlap: 5m
      <<: *network
      verify:
        kind: jws
        header: X-Signature
        <<: &keys
          public_key: &key |
            -----BEGIN PUBLIC KEY-----
            MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAENw2lgIsMOsXfenLJtuX1NnWmiovW
            Z+u0yYfxcOzUsQ3tTA/7kKScpNFTp0mdMQrMzVzSrJhSMsTzVO6IMQDnhA==
            -----END PUBLIC KEY-----
          second_public_key: *key
    authentication: &session
      kind: session
      url: https://central.example/v1/sessions
      query: { realm: a }
      username: reader@example.org
      password: *secret
      username_field: email
      token_path: $.token
      header: Authorization
      prefix: "Bearer "
    delivery: *file

  - slug: odk-entities
    transport:
      kind: odk_central
      url: https://central.example
      project: 1
      entity_list: households
      verify: { kind: jws, jwks_url: https://partner.example/jwks.json, query: { v: 1 }, <<: *network }
    authentication: *session
    delivery: *file

  - slug: folder
    transport:
      kind: folder
      path: .
      extensions: [csv]
      settle: 5s
      verify: { kind: jwt_signature, header: X-Signature, issuer: partner, audience: connector, <<: *keys }
    delivery: *file

  - slug: webhook
    transport:
      kind: webhook
      verify: { kind: jwt_signature, jwks_url: https://partner.example/jwks.json, query: { v: 1 }, <<: *network }
    delivery: *file

  - slug: push
    transport: { kind: push }
    delivery: *file

  - slug: unverified
    transport: { kind: webhook, verify: { kind: none } }
    delivery: *file

  - slug: table
    transport:
      kind: sql
      url: sqlite://people.db
      query: SELECT * FROM people
      key: id
      page_size: 1000
      cursor: { kind: time, path: updated_at, overlap: 5m, zone: UTC, read_format: unix, start: 0 }
    delivery: *file

  - slug: withdrawing
    transport: { kind: rest, url: https://source.example/people }
    each: { path: $.members, id_path: $.id }
    id_path: $.id
    when: "@.consent == 'yes'"
    withdrawn_when: "@.deleted == true"
    withdraw_missing: true
    withdrawal:
      mapping: { kind: template, template: { id: $.id, status: inactive } }
    delivery: *file

  - slug: follower
    transport: { kind: follow, pipeline: odk-form }
    withdrawal:
      mapping: { kind: jmespath, expression: "{id: id}" }
    delivery: *file

  - slug: second-follower
    transport: { kind: follow, pipeline: follower }
    withdrawal:
      mapping: { profile: person, version: 1 }
    delivery: *file
