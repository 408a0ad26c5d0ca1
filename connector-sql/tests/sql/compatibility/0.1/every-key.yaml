# Every key that a manifest of this release can have. The keys and secrets were made for this test, and guard nothing.
pipelines:
  - slug: everything
    id: 3f2c1f0e-6d5b-4a7c-9e21-0b8f5a4d7c10
    name: Every common key
    tenant: default
    platform: partner-mis
    direction: import
    transport:
      kind: rest
      url: https://source.example/people
      method: POST
      query: { status: active }
      headers: { Accept-Language: en }
      body: { district: north }
      params_in: body
      passing_statuses: [409]
      interval: 10m
      timeout: 45s
      records_path: results
      max_pages: 100
      reread_every: 24h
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
        start: "2026-01-01T00:00:00Z"
      paging: { kind: page, param: page, size_param: per_page, size: 100, first: 0 }
      proxy: &proxy http://proxy.example:3128
      ca_certificate: &certificate |
        -----BEGIN CERTIFICATE-----
        MIIBfDCCASGgAwIBAgIUTgGNdRdKO9/Dlrl43pl4mm4x0oIwCgYIKoZIzj0EAwIw
        EjEQMA4GA1UEAwwHZXhhbXBsZTAgFw0yNjEyMjUyMTAwNDVaGA8yMTI2MTIwMTIx
        MDA0NVowEjEQMA4GA1UEAwwHZXhhbXBsZTBZMBMGByqGSM49AgEGCCqGSM49AwEH
        A0IABOQwRpOfWecQDG0qapTs0jEvRzjgfUBE7bWaYurnXWc0GOa1IWHWEbb79Fn/
        7n1s0zoSejHQbqP9mnctxe61mG+jUzBRMB0GA1UdDgQWBBQ/mwMZTq07FlMPPinj
        ifRmhQsu9jAfBgNVHSMEGDAWgBQ/mwMZTq07FlMPPinjifRmhQsu9jAPBgNVHRMB
        Af8EBTADAQH/MAoGCCqGSM49BAMCA0kAMEYCIQDnehxRSRnCg57+1tB7IxSzJgxB
        v+ZBwiC2BJgCH/37yQIhALKOjnrvwhC9+49ELqManSaq1t/NQe4VHMGI/8ZA6500
        -----END CERTIFICATE-----
      verify: { kind: hmac_sha256, secret: one secret, second_secret: another, header: X-Signature, style: stripe, tolerance: 2m }
    authentication:
      kind: oauth2_client_credentials
      token_url: https://source.example/token
      client_id: connector
      client_secret: a secret
      scope: people
      client_auth: basic
      parameters: { audience: people }
    format: { kind: json }
    records_path: data.items
    each: { path: $.members, parent_as: household }
    id_path: [$.household.id, $.number]
    version_path: $.household.updated_at
    ignore_paths: [$.household.synced_at]
    row_annotations: { programme: cash }
    mapping:
      kind: template
      template:
        national_id: { $path: $.id, as: string, required: true }
        born: { $path: $.dob, as: date, format: "%d/%m/%Y" }
        sex: { $path: $.sex, lookup: { "1": male, "2": female }, default: unknown }
        crops: { $path: $.crops, split: " " }
        name: { $join: [$.first, $.last], separator: " " }
        phones: { $each: $.phones, template: { number: $.number } }
        currency: { $const: $ }
    schema: { type: object, required: [national_id] }
    sender: coop-1
    register: Individual
    delivery:
      kind: openg2p
      url: https://registry.example
      data_model: INDIVIDUAL_V1
      layout: list
      envelope: connector
      records_at: message.people
      signature: { at: header.signature, over: message }
      kid: key-1
      query: { register_id: 7 }
      success: &success { path: status, equals: ok }
      correlation_id_path: reference
      record_errors: &record_errors { path: errors, record: index, counts_from: 1, reason: message }
      proxy: *proxy
      ca_certificate: *certificate
      signing_key: &signing_key |
        -----BEGIN PRIVATE KEY-----
        MIGHAgEAMBMGByqGSM49AgEGCCqGSM49AwEHBG0wawIBAQQgOcOQuMfWchU851AP
        /Jk6Y905uDNV+RTBtiVgyqv9gZ+hRANCAAQ/3CYx7o1LrUGXZE1Xo/e/7vpjpoHU
        CHKVjCMm6ALGDNCub8P64UZ5GR21JfUnRfnkQNUUh9DyexkJzDoBdyVW
        -----END PRIVATE KEY-----
      authentication:
        kind: oauth2_password
        token_url: https://registry.example/token
        username: connector
        password: a password
        client_id: connector
        client_secret: a secret
        scope: ingest
        client_auth: body
        parameters: { realm: staff }
      batch_size: 20
      interval: 250ms
      timeout: 20s
      max_attempts: 3
      retry_delay: 2s
      concurrency: 2
      skip_unchanged: true
      provenance_as: provenance
    stamp: district-office
    retention: 90d
    quiet_after: 2d
    enabled: true
    paused: true

  - slug: odk-form
    transport:
      kind: odk_central
      url: https://central.example
      project: 1
      form: household
      draft: true
      review_states: [approved]
      attachments: true
      attachment_bytes: 100000
      page_size: 100
      overlap: 10m
      proxy: *proxy
      ca_certificate: *certificate
    authentication: { kind: session, username: reader@central.example, password: a password }
    mapping: { profile: household, version: 1 }
    sender: coop-1
    register: Household
    delivery: { kind: openg2p, url: "https://registry.example", data_model: DCI, layout: single, envelope: dci, reg_record_type: Household }

  - slug: odk-entities
    transport: { kind: odk_central, url: "https://central.example", project: 1, entity_list: people }
    authentication: { kind: static_token, token: a-token, header: X-Token, prefix: Token }
    mapping: { kind: jmespath, expression: "{ id: __id }" }
    delivery:
      kind: http
      url: https://receiver.example/people
      method: PUT
      headers: { X-Programme: cash }
      layout: list
      records_at: data.items
      success: *success
      correlation_id_path: reference
      record_errors: { path: errors, record: id, matches: $.id, reason: message }
      signing_key: *signing_key
      kid: key-1
      proxy: *proxy
      ca_certificate: *certificate
      authentication: { kind: static_token, token: a-token, query: key }

  - slug: paged-by-token
    transport: { kind: rest, url: "https://source.example/people", paging: { kind: token, path: $.next, param: token } }
    authentication:
      kind: session
      url: https://source.example/login
      username: connector
      password: a password
      username_field: user
      token_path: $.session
      header: X-Session
      prefix: Session
    delivery: { kind: http, url: "https://receiver.example", authentication: { kind: basic, username: connector, password: a password } }

  - slug: table
    transport:
      kind: sql
      url: postgres://reader:password@database.example/mis
      query: SELECT * FROM people
      key: id
      page_size: 500
      cursor: { kind: time, path: changed, overlap: 1m, zone: UTC, read_format: unix, start: "2026-01-01T00:00:00Z" }
    delivery: &file { kind: file, path: people.jsonl }

  - slug: dropped-files
    transport: { kind: folder, path: inbox, extensions: [csv], settle: 5s }
    format: { kind: csv, separator: ";", encoding: windows-1252, header_row: 2 }
    delivery: *file

  - slug: sheets
    transport: { kind: push }
    format: { kind: xlsx, sheet: People, columns: [id, name] }
    delivery: *file

  - slug: by-jws
    transport:
      kind: webhook
      verify:
        kind: jws
        header: X-Proof
        public_key: &public_key |
          -----BEGIN PUBLIC KEY-----
          MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEP9wmMe6NS61Bl2RNV6P3v+76Y6aB
          1AhylYwjJugCxgzQrm/D+uFGeRkdtSX1J0X55EDVFIfQ8nsZCcw6AXclVg==
          -----END PUBLIC KEY-----
        second_public_key: &second_public_key |
          -----BEGIN PUBLIC KEY-----
          MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAE5DBGk59Z5xAMbSpqlOzSMS9HOOB9
          QETttZpi6uddZzQY5rUhYdYRtvv0Wf/ufWzTOhJ6MdBuo/2ady3F7rWYbw==
          -----END PUBLIC KEY-----
    format: { kind: jsonl }
    delivery: *file

  - slug: by-published-jws
    transport:
      kind: webhook
      verify: { kind: jws, jwks_url: "https://partner.example/jwks.json", proxy: *proxy, ca_certificate: *certificate }
    format: { kind: tsv }
    delivery: *file

  - slug: by-jwt
    transport:
      kind: webhook
      verify: { kind: jwt_signature, public_key: *public_key, second_public_key: *second_public_key, header: X-Proof, issuer: partner, audience: connector }
    delivery: *file

  - slug: by-published-jwt
    transport:
      kind: webhook
      verify: { kind: jwt_signature, jwks_url: "https://partner.example/jwks.json", issuer: partner, audience: connector, proxy: *proxy, ca_certificate: *certificate }
    delivery: *file

  - slug: by-standard-webhooks
    transport:
      kind: webhook
      verify: { kind: standard_webhooks, secret: whsec_YWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFh, second_secret: whsec_YmJiYmJiYmJiYmJiYmJiYmJiYmJiYmJi, tolerance: 2m }
    delivery: *file

  - slug: by-token
    transport: { kind: webhook, verify: { kind: shared_token, secret: a-long-enough-token, second_secret: another-long-token, header: X-Token } }
    delivery: *file

  - slug: by-token-in-query
    transport: { kind: webhook, verify: { kind: shared_token, secret: a-long-enough-token, query: token } }
    delivery: *file

  - slug: by-password
    transport: { kind: webhook, verify: { kind: basic, username: partner, password: a password, second_password: another } }
    delivery: *file

  - slug: by-nothing
    transport: { kind: webhook, verify: { kind: none } }
    authentication: { kind: none }
    delivery: *file
