package datadir

import (
	"strings"

	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/linux"
)

// SecretFiles returns the contents of the files that variables such as POSTGRES_PASSWORD_FILE name. An entry point hands those secrets to
// the server and its tools, which may print them, so candor must redact them from output that it quotes.
func SecretFiles(environ []string) (secrets database.Secrets) {
	for _, variable := range environ {
		name, path, _ := strings.Cut(variable, "=")
		name, isFile := strings.CutSuffix(name, "_FILE")
		if isFile && database.IsSecretVariable(name) {
			secrets = append(secrets, linux.ReadTail(path, 0, 4096))
		}
	}
	return secrets
}
