{ url: .outputs.url, database_host: .envs.DATABASE_HOST }
