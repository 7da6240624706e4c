package auth

// Addresses returns those of the people who have a right on a deployment, so that the server can write to them.
func (a *Service) Addresses(right Right, stack, deployment string) ([]string, error) {
	users, err := a.store.Users()
	if err != nil {
		return nil, err
	}
	groups, err := a.store.Groups()
	var addresses []string
	for _, u := range users {
		if p := (&Principal{Grants: u.AllGrants(groups)}); u.Email != "" && !u.Disabled && p.Can(right, stack, deployment) {
			addresses = append(addresses, u.Email)
		}
	}
	return addresses, err
}
