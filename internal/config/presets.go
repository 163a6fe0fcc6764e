package config

import (
	"errors"
	"fmt"
	"strings"

	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
	"github.com/candor-init/candor/signals"
)

// preset returns the one name of a preset, which may go by several.
func preset(value string) (string, error) {
	if db := database.Find(value); db != nil {
		return db.Name, nil
	}
	if IsOff(value) {
		return "", nil
	}
	hint := ""
	if name, likely := suggest(value, database.Names()); likely {
		hint = "did you mean " + name + "? Else "
	}
	return "", fmt.Errorf("%suse one of %s; any other database runs with no preset", hint, text.Or(database.Names()))
}

// presetLayer gives a preset's values, with its checks aimed at address or else at the usual port.
func presetLayer(db *database.Database, address string) Layer {
	if address == "" {
		address = ":" + db.Port
	}
	if strings.HasPrefix(address, ":") {
		address = "127.0.0.1" + address
	}
	values := Layer{}
	set := func(name, value string) {
		if value != "" {
			values.Set(name, value, "preset "+db.Name)
		}
	}
	set("name", db.Name)
	set("server", strings.Join(db.Processes, ","))
	set("stop-signal", db.StopSignal)
	set("pre-stop", db.PreStop)
	set("oom-codes", db.OOMCodes)
	set("ready", db.Scheme+"://"+address)
	if !db.ReadyOnly {
		set("live", db.Scheme+"://"+address)
	}
	return values
}

// applyPresetRules adds what a preset does that no setting can say. Each rule
// gets a row of its own in `candor config`, so that none acts unseen.
func applyPresetRules(p *model.Program, db *database.Database, address string) {
	show := func(subject, rule string) {
		origin := model.Origin{Kind: model.FromPreset, Where: "preset " + db.Name}
		p.Effective = append(p.Effective, model.EffectiveSetting{Name: "(" + subject + ")", Value: rule, Origin: origin})
	}
	p.Stop.Repeatable = len(p.Stop.Steps) > 0 && signals.Name(p.Stop.Steps[0].Signal) == db.StopSignal
	p.Server.ToolOptions, p.Server.MayBeScript = db.ToolOptions, p.Effective.From("server") != model.FromPreset
	p.Server.CompanionOptions, p.Server.RestartCode = db.CompanionOptions, db.RestartCode
	if p.Stop.Repeatable && db.Signs().RefusesStop != nil {
		p.Stop.MayBeRefused = true
		show("stop-signal", "is repeated if the server may have refused it")
	}
	p.Stop.StepsFromPreset = p.Effective.From("stop-signal") == model.FromPreset
	if p.Effective.From("pre-stop") == model.FromPreset {
		p.Stop.PreStopFromPreset = true
		show("pre-stop", "runs only if this container has a server")
	}
	if p.Data.Dir == "" && db.CanBeWatched() {
		p.Data.WatchServerDir = true
		show("data-dir", "is the server's own, once that is known")
	}
	p.Data.LockServerDir = p.Data.Dir != model.Off || p.Data.RequireSetup && p.Effective.From("require-setup") != model.FromDefault
	if len(p.Server.Names) > 0 && db.Canary != "" {
		p.Server.Canary = db.Canary
		show("on-crash", "a new "+db.Canary+" process shows a crash that the server has survived")
	}
	if db.HangsIfStoppedEarly {
		p.Server.HangsIfStoppedEarly = true
		show("stop-signal", "a server that has just started gets it once it answers, or when it is "+text.Duration(model.EarlyStopWait)+" old")
	}
	for i, check := range p.Checks {
		users := check.Ready && p.Effective.From("ready") != model.FromPreset || check.Live && p.Effective.From("live") != model.FromPreset
		if check.Kind == model.ProbeCheck && !users && address == "" {
			p.Checks[i].FindsServer = true
			show("checks", "go to where this container's own server listens")
		}
	}
	if p.Effective.From("oom-codes") == model.FromPreset {
		p.OOMCodesOnceReady = true
		show("oom-codes", "count once it has been ready")
	}
	// What the user says of restarts or of exit code 0 beats the preset. With no way to
	// become ready, a one-off command would pass for the server, and be started for ever.
	overruled := p.Effective.From("restart") > model.FromPreset && p.Restart.Mode == model.Never || p.ExitZero == model.ExitZeroFail
	if db.ExitsZeroToRestart && !overruled && (p.HasReadyChecks() || p.PIDFile != "") {
		p.Restart.AfterCleanExit = true
		show("exit code 0", "restarts it once it has been ready")
	}
}

// setServer reads one name or several. Of a path it takes the last part, which is what a process goes by.
func setServer(server *model.Server, value string) error {
	if isOneOf(value, "none", "off") {
		return nil
	}
	server.MayBeScript = true
	for name := range strings.SplitSeq(value, ",") {
		name = strings.TrimSpace(name[strings.LastIndexByte(name, '/')+1:])
		if name == "" || strings.ContainsAny(name, ": \t") {
			return errors.New("use a process name like mysqld, or a main class like kafka.Kafka, with no arguments; for an address, use --db-address")
		}
		server.Names = append(server.Names, name)
	}
	return nil
}
