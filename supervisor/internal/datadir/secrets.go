package datadir

import (
	"strings"

	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/linux"
)

// SecretFiles returns what is in the files that variables such as POSTGRES_PASSWORD_FILE name, since entry scripts pass that on.
func SecretFiles(environ []string) (secrets database.Secrets) {
	for _, variable := range environ {
		name, path, _ := strings.Cut(variable, "=")
		name, isFile := strings.CutSuffix(name, "_FILE")
		if isFile && database.IsSecretVariable(name) {
			secrets = append(secrets, linux.ReadEnd(path, 0, 4096))
		}
	}
	return secrets
}
