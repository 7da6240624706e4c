package auth

// Addresses returns the e-mail addresses of the people who have a right on a deployment.
func (a *Service) Addresses(right Right, stack, deployment string) ([]string, error) {
	users, err := a.store.Users()
	if err != nil {
		return nil, err
	}
	groups, err := a.store.Groups()
	var addresses []string
	for _, u := range users {
		if u.Email != "" && !u.Disabled && right.givenOn(u.AllGrants(groups), stack, deployment) {
			addresses = append(addresses, u.Email)
		}
	}
	return addresses, err
}
