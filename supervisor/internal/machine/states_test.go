package machine

import (
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/model"
)

func TestTheManualsDiagramIsTheTableOfTransitions(t *testing.T) {
	page, err := os.ReadFile("../../../docs/design.md")
	require.NoError(t, err)
	var legal []string
	for from, list := range transitions {
		for _, to := range list {
			legal = append(legal, state(from).String()+" --> "+to.String())
		}
	}
	diagram := regexp.MustCompile("(?s)stateDiagram.*?```").Find(page)
	require.ElementsMatch(t, legal, regexp.MustCompile(`\w+ --> \w+`).FindAllString(string(diagram), -1))
}

func TestAnIllegalTransitionIsRefused(t *testing.T) {
	p := &program{cfg: &model.Program{Name: "db"}, state: held}
	require.PanicsWithValue(t, "db cannot go from held to running", func() { p.transition(running) })
}
