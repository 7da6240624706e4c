name: network

params:
  examples:
    - __name: Small
      cidr: 10.0.0.0/24
  required: [cidr]
  properties:
    cidr:
      $ref: ../../types/cidr.json
      $md.immutable: true

artifacts:
  required: [network]
  properties:
    network:
      $ref: network
