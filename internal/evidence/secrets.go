package evidence

import (
	"strings"

	"github.com/candor-init/candor/internal/cause"
)

// SecretFiles returns what is in the files that variables such as POSTGRES_PASSWORD_FILE name, since entry scripts pass that on.
func SecretFiles(environ []string) (secrets cause.Secrets) {
	for _, variable := range environ {
		name, path, _ := strings.Cut(variable, "=")
		name, isFile := strings.CutSuffix(name, "_FILE")
		if isFile && cause.IsSecretVariable(name) {
			secrets = append(secrets, ReadEnd(path, 0, 4096))
		}
	}
	return secrets
}
