# Ona.
# Written from Ona's source and documentation. It has never been run against a real Ona.
pipelines:
  - slug: ona-households
    platform: ona
    transport:
      kind: rest
      url: https://source.example/api/v1/data/1234.json
      query: { sort: '{"_date_modified":1}' }
      cursor:
        kind: time
        path: $._date_modified
        param: query
        template: '{"_date_modified":{"$gte":"{cursor}"}}'
        # Ona refuses a fraction that has no offset.
        write_format: "%Y-%m-%dT%H:%M:%S%.6f%:z"
        ascending: true
      # Ona's Link header drops the query and the sort, so it leads to other rows.
      paging: { kind: page, param: page, size_param: page_size, size: 1000 }
    authentication: { kind: static_token, prefix: Token, token: { env: ONA_TOKEN } }
    # _uuid changes with each edit.
    id_path: $._id
    mapping:
      kind: template
      template:
        household_id: { $path: $._id, as: string }
        size: { $path: "$['head/size']", as: integer }
    sender: coop-1
    register: Household
    delivery:
      kind: openg2p
      url: https://registry.example
      data_model: HOUSEHOLD_V1
      layout: single
