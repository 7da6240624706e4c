identity_token "cloud" {
  audience = ["example"]
}

deployment "development" {
  inputs = { stage = "dev", replication = "LRS", token = identity_token.cloud.jwt }
}

deployment "staging" {
  inputs = { stage = "stg", replication = "LRS", token = identity_token.cloud.jwt }
}

deployment "production" {
  inputs = { stage = "prd", replication = "GRS", token = identity_token.cloud.jwt }
}

orchestrate "auto_approve" "nothing_destroyed" {
  check {
    condition = context.plan.changes.remove == 0
    reason    = "The plan destroys something."
  }
}
