package supervisord

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/candor-init/candor/cmd/candor/internal/dropin/supervisord/conf"
	"github.com/candor-init/candor/internal/config"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/signals"
)

// containerSettings expresses the [supervisord] section, and supervisord's fixed behaviour, as candor's settings.
func containerSettings(file *conf.Config) config.Layer {
	settings := config.Layer{}
	settings.Set("stop-on", "TERM,INT,QUIT", "supervisord")
	settings.Set("on-oom", "report", "supervisord")
	switch level := file.Daemon.LogLevel; {
	case file.Daemon.Silent, level == conf.LevelCritical, level == conf.LevelError:
		settings.Set("log-level", "error", file.File)
	case level == conf.LevelWarn:
		settings.Set("log-level", "warn", file.File)
	case level != conf.LevelInfo:
		settings.Set("log-level", "debug", file.File)
	}
	return settings
}

// programSettings translates the keys of a process for which candor has a setting. A CANDOR_* variable overrides each.
func programSettings(p conf.Process, daemon conf.Daemon, main bool) config.Layer {
	settings := config.Layer{}
	set := func(name, value, key string) { settings.Set(name, value, p.SectionPosition.String()+" "+key) }
	var codes []string
	for _, code := range p.ExitCodes {
		codes = append(codes, strconv.Itoa(code))
	}
	set("ok-codes", strings.Join(codes, ","), "exitcodes")
	if p.StopSignalGiven {
		set("stop-signal", signals.Name(p.StopSignal), "stopsignal")
	}
	if p.StopSignal == syscall.SIGKILL {
		set("stop-codes", "KILL", "stopsignal") // With stopsignal=KILL, death by SIGKILL is a clean stop.
	}
	if p.StopWaitGiven || !main { // supervisord's default of 10 s could kill a database in the middle of its shutdown.
		set("stop-timeout", max(p.StopWait, time.Millisecond).String(), "stopwaitsecs")
	}
	if p.StopAsGroup {
		set("signal-group", "true", "stopasgroup")
	}
	if p.User != nil {
		set("user", p.User.Name, "user")
	}
	if dir := resolvePath(daemon.Directory, p.Directory); dir != "" {
		set("chdir", dir, "directory")
	}
	if main {
		return settings
	}
	mode, backoff := model.OnFailure, "0"
	switch p.AutoRestart {
	case conf.RestartNever:
		mode = model.Never
	case conf.RestartAlways:
		mode = model.Always
	}
	if p.StartSecs == 0 {
		backoff = "1s" // With startsecs=0 no start ever fails, so nothing else would slow a crash loop down.
	}
	set("restart", string(mode), "autorestart")
	settings.Set("max-restarts", "unlimited", "supervisord")
	settings.Set("backoff", backoff, "supervisord")
	settings.Set("backoff-max", "1s", "supervisord")
	return settings
}

// applyRemainingKeys applies the keys for which candor has no setting, and lists them for `candor config`.
func applyRemainingKeys(p *model.Program, from conf.Process, daemon conf.Daemon) {
	show := func(key, value string) {
		origin := model.Origin{Kind: model.FromFile, Where: from.SectionPosition.String()}
		p.Effective = append(p.Effective, model.EffectiveSetting{Name: key, Value: value, Origin: origin})
	}
	p.Traits.StartHeld, p.Traits.MinUptime = !from.AutoStart, from.StartSecs
	p.Traits.StopsBySIGKILL = from.StopSignal == syscall.SIGKILL && p.Effective.From("stop-signal") == model.FromFile
	p.Traits.FollowsDaemon = p.Main && len(p.Server.Names) > 0
	p.Traits.Auxiliary = from.Listener != nil
	show("autostart", strconv.FormatBool(from.AutoStart))
	show("startsecs", from.StartSecs.String())
	if !p.Main {
		p.Traits.RetryStarts, p.Traits.StartRetries = true, from.StartRetries
		show("startretries", strconv.Itoa(from.StartRetries))
	}
	if mask := cmp.Or(from.Umask, daemon.Umask); mask != nil {
		p.Traits.Umask = mask
		show("umask", fmt.Sprintf("%03o", *mask))
	}
	if p.Effective.From("user") == model.FromFile {
		// For the key user, supervisord leaves HOME alone, and adds the primary group to the supplementary groups.
		p.User.Home, p.User.Groups = "", withGroup(p.User.Groups, p.User.GID)
	}
	show("stdout_logfile", describeLog(from.Stdout))
	show("stderr_logfile", describeLog(from.Stderr))
}

// resolvePath interprets a relative path from dir.
func resolvePath(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

func withGroup(groups []uint32, gid uint32) []uint32 {
	if slices.Contains(groups, gid) {
		return groups
	}
	return append(groups, gid)
}

func describeLog(log conf.Log) string {
	switch {
	case log.To != conf.ToFile:
		return string(log.To)
	case log.MaxBytes == 0:
		return log.Path
	}
	return fmt.Sprintf("%s, rotated at %d bytes, %d kept", log.Path, log.MaxBytes, log.Backups)
}
