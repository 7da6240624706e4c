package stack

// Selectors are the environment variables that choose the account or region that a provider reaches, unseen by the plan.
var Selectors = []string{
	"AWS_PROFILE", "AWS_REGION", "AWS_DEFAULT_REGION", "ARM_SUBSCRIPTION_ID", "ARM_TENANT_ID",
	"GOOGLE_PROJECT", "GOOGLE_CLOUD_PROJECT", "GOOGLE_REGION", "KUBE_CTX",
}
