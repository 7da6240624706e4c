{
  auth: { host: .outputs.host, password: .outputs.password },
  roles: .params.roles
}
