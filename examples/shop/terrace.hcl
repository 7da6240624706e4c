checkov {
  halt_on_failure = true
}

approval {
  auto         = "no-destroy"
  protect      = ["random_pet.database"]
  instructions = "Check that nothing still uses it."
}
