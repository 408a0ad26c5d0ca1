# An OData v4 service.
# Written from the OData specification. It has never been run against a real service.
pipelines:
  - slug: odata-farmers
    platform: odata
    transport:
      kind: rest
      url: https://source.example/odata/Farmers
      query: { $orderby: "Modified,Id" }
      # $top would limit the whole result, not a page.
      headers: { Prefer: odata.maxpagesize=500 }
      records_path: value
      cursor: { kind: time, path: $.Modified, param: $filter, template: "Modified ge {cursor}", ascending: true }
      # Version 4.01 drops the `odata.` from the key.
      paging: { kind: next_url, path: "$['@odata.nextLink', '@nextLink']" }
    authentication: { kind: static_token, token: { env: ODATA_TOKEN } }
    id_path: $.Id
    mapping:
      kind: template
      template:
        # An Int64 can have more digits than a registry's JSON reader keeps.
        farmer_id: { $path: $.Id, as: string }
        hectares: $.Hectares
    sender: coop-1
    register: Farmer
    delivery:
      kind: openg2p
      url: https://registry.example
      data_model: FARMER_V1
      layout: single
