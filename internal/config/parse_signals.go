package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/signals"
)

func parseReceivableSignal(value string) (syscall.Signal, error) {
	sig, err := signals.Parse(value)
	if err == nil && !signals.Receivable(sig) {
		err = fmt.Errorf("candor cannot receive %s; use a signal like TERM, INT, QUIT, HUP or USR1", signals.Name(sig))
	}
	return sig, err
}

func parseSignalList(value string) (list []syscall.Signal, _ error) {
	for item := range strings.SplitSeq(value, ",") {
		sig, err := parseReceivableSignal(item)
		if err != nil {
			return nil, err
		}
		list = append(list, sig)
	}
	return list, nil
}

// parseSignalMap reads a list like HUP=USR1,WINCH=none. A signal that is to be dropped maps to 0.
func parseSignalMap(value string) (map[syscall.Signal]syscall.Signal, error) {
	rules := map[syscall.Signal]syscall.Signal{}
	for item := range strings.SplitSeq(value, ",") {
		fromText, toText, ok := strings.Cut(item, "=")
		if !ok {
			return nil, fmt.Errorf("%q is not FROM=TO; write it like HUP=USR1 or WINCH=none", item)
		}
		from, err := parseReceivableSignal(fromText)
		var to syscall.Signal
		if err == nil && !strings.EqualFold(strings.TrimSpace(toText), "none") {
			to, err = signals.Parse(toText)
		}
		if err != nil {
			return nil, err
		}
		rules[from] = to
	}
	return rules, nil
}

// parseStopSteps reads --stop-signal, as in TERM,30s,INT. Each step is a signal, and how long to wait before the next one.
func parseStopSteps(value string) (steps []model.StopStep, err error) {
	const form = "signals and waits alternate, and a signal comes last: INT, or TERM,30s,INT"
	items := strings.Split(value, ",")
	if len(items)%2 == 0 {
		return nil, errors.New(form)
	}
	for pair := range slices.Chunk(items, 2) {
		var step model.StopStep
		step.Signal, err = signals.Parse(pair[0])
		if err == nil && len(pair) == 2 {
			step.Wait, err = parsePositiveDuration(strings.TrimSpace(pair[1]))
		}
		if err != nil {
			return nil, fmt.Errorf("%w (%s)", err, form)
		}
		steps = append(steps, step)
	}
	return steps, nil
}
