pipelines:
  - slug: farms
    name: Farm census
    platform: field-app
    transport:
      kind: rest
      url: "{source}/farms"
      interval: 1m
      cursor: { kind: sequence, path: $.number, param: from }
    id_path: $.id
    mapping:
      kind: template
      template:
        farm_id: $.id
        village: $.village
        hectares: $.hectares
    quiet_after: 6h
    sender: coop-1
    register: Farm
    delivery:
      kind: openg2p
      url: "{registry}"
      data_model: FARM_V1
      layout: list
