name: app

app:
  envs:
    DATABASE_HOST: .connections.database.auth.host

connections:
  required: [database]
  properties:
    database:
      $ref: postgres

artifacts:
  properties:
    service:
      type: object
      required: [url]
      properties:
        url: { type: string, format: uri }
        database_host: { type: string }
