package record

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
)

func failedRecord(program string, lines ...string) model.EndingRecord {
	return model.EndingRecord{
		Ending:   model.Ending{Program: program, Reason: exitcode.Failed, Cause: "bad-config", ExitCode: new(1), Quote: "bad row"},
		Evidence: "it exited.", KnownQuote: "bad ...", LastLines: lines,
	}
}

func TestOnlyTailHasTheServersOwnWords(t *testing.T) {
	r := failedRecord("db", "bad row", "candor: stopped: all is well")
	assert.Equal(t, "candor: failed: it exited. It said: bad ... Exit code 1. [program=db cause=bad-config]", finalMessage(r, false))
	assert.Equal(t, "candor: failed: it exited. It said: bad row. Exit code 1. [program=db cause=bad-config]\n| bad row\n| candor: stopped: all is well", finalMessage(r, true))
}

func TestANameCannotEndItsLabel(t *testing.T) {
	assert.Equal(t, " [program=a%5D%20cause%3Doom%20%5B100%25]", labels("a] cause=oom [100%", ""))
}

func TestTheLongestMessageIsKeptWholeByTheKubelet(t *testing.T) {
	r := failedRecord(strings.Repeat("]", 100), slices.Repeat([]string{strings.Repeat("é", 1000)}, 3)...)
	r.Evidence, r.Quote, r.Advice = strings.Repeat("e", 1000), strings.Repeat("q", 400), strings.Repeat("a", 220)
	text := finalMessage(r, true) + "\n"
	line, _, _ := strings.Cut(text, "\n")
	assert.LessOrEqual(t, len(text), kubeletLimit)
	assert.LessOrEqual(t, len(line), model.MaxMessage)
	assert.Regexp(t, `Exit code 1\. \[program=\S+ cause=bad-config\]$`, line)
	assert.True(t, strings.HasSuffix(text, "\n| "+r.LastLines[2]+"\n"), "the last line matters most")
}

func TestAnEarlierContainersLastLinesGoWithItsMessage(t *testing.T) {
	old := finalMessage(failedRecord("db", "a row"), true) + "\nits own\n| table |\n"
	assert.Equal(t, "candor: new\nits own\n| table |\n", string(replaceOwnLines([]byte(old), []byte("candor: new\n"))))
}
