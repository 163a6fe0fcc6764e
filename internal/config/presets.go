package config

import (
	"cmp"
	"strings"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
	"github.com/candor-init/candor/signals"
)

// fillPresetLayer writes the preset, which is the default settings for the program's database, into p.presetLayer. Any flag,
// variable or file overrides a value there. The health checks go to dbAddress (--db-address), or else to the database's usual port.
func (p *program) fillPresetLayer(dbAddress string) {
	db := p.db
	dbAddress = cmp.Or(dbAddress, ":"+db.Port)
	if strings.HasPrefix(dbAddress, ":") {
		dbAddress = "127.0.0.1" + dbAddress
	}
	where := "preset " + db.Name
	set := func(name, value string) {
		if value != "" {
			p.presetLayer.Set(name, value, where)
		}
	}
	// This entry shows only if candor guessed the database from the command, since an explicit --preset overrides it.
	p.presetLayer.Set("preset", db.Name, "inferred from the command")
	set("name", db.Name)
	set("server", strings.Join(db.Processes, ","))
	set("stop-signal", db.StopSignal)
	set("pre-stop", db.PreStop)
	set("oom-codes", db.OOMCodes)
	set("ready", db.Scheme+"://"+dbAddress)
	if !db.NoLiveCheck {
		set("live", db.Scheme+"://"+dbAddress)
	}
}

// applyPresetRules copies into the program those behaviours of its database that have no setting, such as an exit code
// that asks for a restart. It runs after the settings have been applied.
func (p *program) applyPresetRules(dbAddress string) {
	db := p.db
	fromPreset := func(name string) bool { return p.sourceOf(name) == model.FromPreset }

	p.Server.InJVM = db.Log != nil && db.Log.JVM
	p.Server.ToolOptions = db.ToolOptions
	p.Server.CompanionOptions = db.CompanionOptions
	p.Server.RestartCode = db.RestartCode
	p.Server.HangsIfStoppedEarly = db.HangsIfStoppedEarly
	p.Server.MayBeScript = !fromPreset("server")
	if len(p.Server.Names) > 0 {
		p.Server.Canary, p.Server.Watchdog = db.Canary, db.Watchdog
	}

	// candor may repeat the first stop signal only if it is the database's default one. No other signal is known to be harmless twice.
	p.Stop.Repeatable = len(p.Stop.Steps) > 0 && signals.Name(p.Stop.Steps[0].Signal) == db.StopSignal && !db.DiesOfSecondSignal
	p.Stop.MayBeRefused = p.Stop.Repeatable && db.LogRules().RefusesStop != nil
	p.Stop.MayBeLost = p.Stop.Repeatable && db.LosesEarlyStop
	p.Stop.StepsFromPreset = fromPreset("stop-signal")
	p.Stop.PreStopFromPreset = fromPreset("pre-stop")
	p.OOMCodesOnceReady = fromPreset("oom-codes")

	p.Data.WatchServerDir = p.Data.Dir == "" && db.CanWatchData()
	p.Data.LockServerDir = p.Data.Dir != model.Off || p.userRequiresSetup()

	for i, check := range p.Checks {
		givenByUser := check.Ready && !fromPreset("ready") || check.Live && !fromPreset("live")
		p.Checks[i].FindsServer = check.Kind == model.ProbeCheck && !givenByUser && dbAddress == ""
	}

	// Some servers (FoundationDB) exit with code 0 to ask for a restart, which candor grants only if the program had become ready.
	// Without a readiness check or a pid file, any command counts as ready at once, so a one-off job would be restarted for ever.
	canBecomeReady := p.HasReadyChecks() || p.PIDFile != ""
	userSaysNever := p.sourceOf("restart") > model.FromPreset && p.Restart.Mode == model.Never
	p.Restart.AfterCleanExit = db.ExitsZeroToRestart && canBecomeReady && !userSaysNever && p.ExitZero != model.ExitZeroFail
}

// userRequiresSetup reports whether --require-setup was given, and is not merely on by default.
func (p *program) userRequiresSetup() bool {
	return p.Data.RequireSetup && p.sourceOf("require-setup") != model.FromDefault
}

// describePresetRules adds a row to `candor config` for each rule of applyPresetRules that is in force, so that none acts unseen.
func (p *program) describePresetRules() {
	origin := model.Origin{Kind: model.FromPreset, Where: "preset " + p.db.Name}
	describe := func(inForce bool, subject, rule string) {
		if inForce {
			p.Effective = append(p.Effective, model.EffectiveSetting{Name: subject, Value: rule, Origin: origin})
		}
	}
	describe(p.Stop.MayBeRefused, "(stop-signal)", "is repeated if the server may have refused it")
	describe(p.Stop.MayBeLost, "(stop-signal)", "is repeated if the server was never ready")
	describe(p.Stop.PreStopFromPreset, "(pre-stop)", "runs only if this container has a server")
	describe(p.Data.WatchServerDir, "(data-dir)", "is the server's own, once that is known")
	describe(p.Server.Canary != "", "(on-crash)", "a new "+p.Server.Canary+" process shows a crash that the server has survived")
	describe(p.Server.HangsIfStoppedEarly, "(stop-signal)",
		"a server that has just started gets it once it answers, or when it is "+text.Duration(model.EarlyStopWait)+" old")
	for _, check := range p.Checks {
		describe(check.FindsServer, "(checks)", "go to where this container's own server listens")
	}
	describe(p.db.ExecChecksAwait != "", "(checks)", "an exec check waits until "+p.db.ExecChecksAwait+" listens on a port")
	describe(p.OOMCodesOnceReady, "(oom-codes)", "count once it has been ready")
	describe(p.Restart.AfterCleanExit, "(exit code 0)", "restarts it once it has been ready")
}
