package config

// Template is the commented terrace.hcl that `terrace init` starts from, whatever the stack's format.
const Template = `# Settings for Terrace. All of them are optional.

# name = "shop" # needed once several stacks share a store

# engine {
#   name    = "tofu" # or "terraform"; by default, whichever is installed
#   version = "~> 1.11"
# }

# checkov {
#   halt_on_failure = true # any finding blocks; by default, one on a changed resource needs a person
#   skip_checks     = []
# }

# policy {
#   paths = ["policy"] # Rego, as for Conftest: deny blocks, warn needs a person
# }

approval {
  auto = "none" # what applies without a person: none, create-only, no-destroy or all
  # protect = ["aws_db_instance.*"] # never destroy these
  # timeout = "24h"
}
`
