# DHIS2 tracker, 2.41 and later.
# Written from DHIS2's documentation. It has never been run against a real DHIS2.
pipelines:
  - slug: dhis2-people
    platform: dhis2
    transport:
      kind: rest
      url: https://source.example/api/tracker/trackedEntities
      # The default order is newest first.
      query: { program: IpHINAT79UW, orgUnitMode: ACCESSIBLE, order: "updatedAt:asc,trackedEntity:asc" }
      records_path: trackedEntities
      cursor:
        kind: time
        path: $.updatedAt
        param: updatedAfter
        # Times name no zone. This is serverTimeZoneId in /api/system/info.
        zone: Africa/Nairobi
        ascending: true
      paging: { kind: page, param: page, size_param: pageSize, size: 200 }
    authentication: { kind: static_token, prefix: ApiToken, token: { env: DHIS2_TOKEN } }
    id_path: $.trackedEntity
    mapping:
      kind: template
      template:
        person_id: $.trackedEntity
        given_name: "$.attributes[?@.attribute == 'w75KJ2mc4zz'].value"
    sender: coop-1
    register: Individual
    delivery:
      kind: openg2p
      url: https://registry.example
      data_model: INDIVIDUAL_V1
      layout: single
