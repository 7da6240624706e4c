name: database

steps:
  - path: server
    provisioner: opentofu
  - path: schema
    provisioner: opentofu

params:
  properties:
    roles:
      type: array
      items: { type: string }
      default: [reader, writer]

connections:
  required: [network]
  properties:
    network:
      $ref: network

artifacts:
  required: [database]
  properties:
    database:
      $ref: postgres
