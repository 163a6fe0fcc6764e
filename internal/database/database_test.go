package database

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEachDatabaseHasAFileOfItsNameAndIsListed(t *testing.T) {
	files, err := filepath.Glob("*.go")
	require.NoError(t, err)
	declaration := regexp.MustCompile(`(?m)^var \w+ = Database\{`)
	var declared []string
	for _, file := range files {
		source, err := os.ReadFile(file)
		require.NoError(t, err)
		for range declaration.FindAll(source, -1) {
			declared = append(declared, strings.TrimSuffix(file, ".go"))
		}
	}
	require.ElementsMatch(t, declared, Names())
}

func TestRecognise(t *testing.T) {
	require.Same(t, &postgres, Recognise("PostgreSQL", []string{"/start.sh"}))
	require.Same(t, &mysql, Recognise("db", []string{"/usr/sbin/mariadbd", "--user=mysql"}))
	require.Nil(t, Recognise("exporter", []string{"postgres_exporter", "postgres"}))
	require.Nil(t, Recognise("", nil))
}
