// Command apidiff builds each Example function in the named test files as a program of its own, against the
// module in the working directory. It runs those that have an Output comment, and compares what they print.
package main

import (
	"bytes"
	"errors"
	"fmt"
	"go/doc"
	"go/format"
	"go/parser"
	"go/token"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

func main() {
	log.SetFlags(0)
	files, checked, broken := token.NewFileSet(), 0, 0
	for _, path := range os.Args[1:] {
		file, err := parser.ParseFile(files, path, nil, parser.ParseComments)
		if err != nil {
			log.Fatal(err)
		}
		for _, example := range doc.Examples(file) {
			checked++
			if err := check(files, example); err != nil {
				broken++
				log.Printf("%s: Example%s: %v", filepath.Base(filepath.Dir(path)), example.Name, err)
			}
		}
	}
	if checked == 0 || broken > 0 {
		log.Fatalf("apidiff: %d of %d examples broke; restore what they use, as programs written from them would break too", broken, checked)
	}
	fmt.Printf("apidiff: %d examples still work\n", checked)
}

func check(files *token.FileSet, example *doc.Example) error {
	var source bytes.Buffer
	if example.Play == nil {
		return errors.New("it is no whole program; an example belongs in the package's external test")
	} else if err := format.Node(&source, files, example.Play); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	main, binary := filepath.Join(dir, "main.go"), filepath.Join(dir, "example")
	if err := os.WriteFile(main, source.Bytes(), 0o600); err != nil {
		return err
	}
	// These are the Makefile's options, so that nothing is compiled twice.
	build := exec.Command("env", "CGO_ENABLED=0", "go", "build", "-trimpath", "-tags=nethttpomithttp2", "-o", binary, main)
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("it does not compile:\n%s", output)
	}
	if example.Output == "" {
		return nil
	}
	output, err := exec.Command(binary).Output()
	if err != nil {
		return err
	}
	if strings.TrimSpace(string(output)) != strings.TrimSpace(example.Output) {
		return fmt.Errorf("it printed\n%sand not\n%s", output, example.Output)
	}
	return nil
}
