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

// daemonSettings gives what [supervisord] says, and what the tool itself does, as settings of candor's.
func daemonSettings(file *conf.Config) config.Layer {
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

// programSettings gives the keys that have a setting of candor's, and so yield to its variable.
func programSettings(p conf.Process, daemon conf.Daemon, main bool) config.Layer {
	settings := config.Layer{}
	set := func(name, value, key string) { settings.Set(name, value, p.Position.String()+" "+key) }
	var codes []string
	for _, code := range p.ExitCodes {
		codes = append(codes, strconv.Itoa(code))
	}
	set("ok-codes", strings.Join(codes, ","), "exitcodes")
	if p.StopSignalGiven {
		set("stop-signal", signals.Name(p.StopSignal), "stopsignal")
	}
	if p.StopSignal == syscall.SIGKILL {
		set("stop-codes", "KILL", "stopsignal") // it is how this program is meant to stop
	}
	if p.StopWaitGiven || !main {
		set("stop-timeout", max(p.StopWait, time.Millisecond).String(), "stopwaitsecs")
	}
	if p.StopAsGroup {
		set("signal-group", "true", "stopasgroup")
	}
	if p.User != nil {
		set("user", p.User.Name, "user")
	}
	dir := p.Directory
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(daemon.Directory, dir)
	}
	if dir != "" {
		set("chdir", dir, "directory")
	}
	if main {
		return settings
	}
	mode, pause := model.OnFailure, "0"
	switch p.AutoRestart {
	case conf.RestartNever:
		mode = model.Never
	case conf.RestartAlways:
		mode = model.Always
	}
	if p.StartTime == 0 {
		pause = "1s" // nothing else would keep a crash loop from spinning
	}
	set("restart", string(mode), "autorestart")
	settings.Set("max-restarts", "unlimited", "supervisord")
	settings.Set("backoff", pause, "supervisord")
	settings.Set("backoff-max", "1s", "supervisord")
	return settings
}

// complete adds the keys that no setting has.
func complete(p *model.Program, from conf.Process, daemon conf.Daemon) {
	show := func(key, value string) {
		p.Effective = append(p.Effective, model.EffectiveSetting{Name: key, Value: value, Origin: model.Origin{Kind: model.FromFile, Where: from.Position.String()}})
	}
	p.Traits.StartHeld, p.Traits.MinUptime = !from.AutoStart, from.StartTime
	p.Traits.StopsBySIGKILL = from.StopSignal == syscall.SIGKILL && p.Effective.From("stop-signal") == model.FromFile
	p.Traits.FollowsDaemon = p.Main && len(p.Server.Names) > 0
	p.Traits.Auxiliary = from.Listener != nil
	show("autostart", strconv.FormatBool(from.AutoStart))
	show("startsecs", from.StartTime.String())
	if !p.Main {
		p.Traits.RetryStarts, p.Traits.StartRetries = true, from.StartRetries
		show("startretries", strconv.Itoa(from.StartRetries))
	}
	if mask := cmp.Or(from.Umask, daemon.Umask); mask != nil {
		p.Traits.Umask = new(int(*mask))
		show("umask", fmt.Sprintf("%03o", *p.Traits.Umask))
	}
	if p.Effective.From("user") == model.FromFile {
		p.User.Home, p.User.Groups = "", withGroup(p.User.Groups, p.User.GID)
	}
	show("stdout_logfile", describeLog(from.Stdout))
	show("stderr_logfile", describeLog(from.Stderr))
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
