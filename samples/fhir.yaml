# A FHIR R4 server.
# Written from the documentation of several servers. It has never been run against a real one.
pipelines:
  - slug: fhir-patients
    platform: fhir
    transport:
      kind: rest
      url: https://source.example/fhir/Patient
      query: { _sort: _lastUpdated, _count: 100 }
      # Without strict handling, a server may ignore a filter that it does not know.
      headers: { Accept: application/fhir+json, Prefer: handling=strict }
      # An empty page has no `entry`, and a page can hold notices beside the patients.
      records_path: "$.entry[?@.resource.resourceType == 'Patient'].resource"
      cursor: { kind: time, path: $.meta.lastUpdated, param: _lastUpdated, template: "ge{cursor}", ascending: true }
      paging: { kind: next_url, path: "$.link[?@.relation == 'next'].url" }
    authentication:
      kind: oauth2_client_credentials
      token_url: https://source.example/oauth/token
      client_id: connector
      client_secret: { env: FHIR_CLIENT_SECRET }
      scope: system/Patient.read
    # The version is the cursor's `lastUpdated`. A `versionId` has no order.
    id_path: $.id
    mapping:
      kind: template
      template:
        person_id: $.id
        family_name: $.name[0].family
    sender: coop-1
    register: Individual
    delivery:
      kind: openg2p
      url: https://registry.example
      data_model: INDIVIDUAL_V1
      layout: single
