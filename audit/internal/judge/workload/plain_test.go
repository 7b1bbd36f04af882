package workload

import "testing"

func TestLooksSecret(t *testing.T) {
	for _, c := range []struct {
		name, value string
		want        bool
	}{
		{"EMAIL__CLIENTSECRET", "a", true}, {"RegistryToken", "a", true}, {"api.key", "a", true},
		{"DB_PASSWORD_2", "a", true}, {"secretForMail", "a", true},
		{"APIKEY", "a", true}, {"TOKEN", "$(A)suffix", true}, {"apiKeyID", "a", true},
		{"application.instanceLabelKey", "a", false}, {"CACHE_KEY", "a", false}, {"topologyKey", "a",
			false}, {"CACHE_KEY_PASSWORD", "a", true}, {"PRIMARY_KEY", "a", true},
		{"KEYCLOAK_HOST", "a", false}, {"keycloak", "a", false}, {"TOKENS_MAX", "a", false}, {"SECRET_NAME",
			"a", false}, {"keyFile", "a", false}, {"TOKEN_TTL", "1", false},
		{"TOKEN_URL", "a", false}, {"KEY_DIR", "a", false}, {"key.path", "a", false}, {"TOKEN",
			"", false}, {"TOKEN", "True", false}, {"TOKEN", "$(OTHER)", false},
	} {
		if got := LooksSecret(c.name, c.value); got != c.want {
			t.Errorf("%s=%q: got %v", c.name, c.value, got)
		}
	}
}
