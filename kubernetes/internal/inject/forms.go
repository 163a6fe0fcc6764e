package inject

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
)

// candor refuses to start with a bad setting, so a slip in an annotation would keep a database down. This file lets through only
// values that candor takes. It does not know every spelling that candor does, and a test holds it to the real candor.

// form is what the value of a setting has to look like.
type form struct {
	pattern *regexp.Regexp
	advice  string // completes "write …"
}

func newForm(pattern, advice string) form {
	return form{regexp.MustCompile(`^(?i:` + pattern + `)$`), advice}
}

func oneOf(words ...string) form {
	return newForm(strings.Join(words, "|"), "one of "+strings.Join(words, ", "))
}

func listOf(item string) string { return `(` + item + `)( *, *(` + item + `))*` }

const (
	duration   = `[1-9]\d{0,5}|([1-9]\d{0,3}(\.\d+)?(?-i:ms|s|m|h)){1,3}|[1-9]\d{0,2}(min|d)`
	receivable = `(SIG)?(HUP|INT|QUIT|ABRT|USR1|USR2|ALRM|TERM|CONT|WINCH|PWR|RTMIN\+[1-9])`
	signal     = receivable + `|(SIG)?(KILL|SEGV|BUS|ILL|FPE|PIPE)`
	code       = `[1-9]?\d|1\d\d|2[0-4]\d|25[0-5]`
	reason     = `completed|stopped|failed|signaled|oom|unhealthy|never-ready|unexpected-exit|stop-timeout`
	port       = `[1-9]\d{0,3}|[1-5]\d{4}|6[0-4]\d{3}|65[0-4]\d\d|655[0-2]\d|6553[0-5]`
	host       = `[a-z0-9][a-z0-9.-]*|\[::1?\]`
	// shellWords begins with a program, and closes each of its quotes.
	shellWords = `[\w/.]([^'"\\\x00-\x1f]|'[^'\x00-\x1f]*'|"[^"\\\x00-\x1f]*")*`
	check      = `(?-i:notify|exec:` + shellWords + `|file:/[\w/.-]+|(postgres|mysql|redis|mongodb)\+unix:///[\w/.-]+|` +
		`tcp://(` + host + `):(` + port + `)|https?://(` + host + `)(:(` + port + `))?(/[\w/.~?=&-]*)?|` +
		`(postgres|mysql|redis|mongodb|etcd|zookeeper|kafka|cql|amqp|elasticsearch|clickhouse)://(` + host + `)(:(` + port + `))?)`
	yes, no = `true|yes|on|1`, `false|no|off|0`
)

var (
	aSwitch   = newForm(yes+"|"+no, "true or false")
	aDuration = newForm(duration, "a duration such as 30s or 5m")
	aTimeout  = newForm(duration+"|none", "a duration such as 30s or 5m, or none")
	aPath     = newForm(`/[\w/.*@+ -]*|off`, "a path from /, or off")
	aName     = newForm(`\w[\w.-]{0,99}`, "a name of letters, digits, dots and dashes")
	names     = newForm(listOf(`\w[\w.:-]*`), "names, with commas between them")
	codes     = newForm(listOf(code+"|"+signal), "exit codes or signals such as 143,SEGV; give a range in the container's env")
	endings   = newForm(listOf(code+"|"+signal+"|"+reason), "exit codes, signals or reasons such as 1,SEGV,oom; give a range in the container's env")
	anAddress = newForm(`((`+host+`)?:)?(`+port+`)|off`, "an address such as :9770")
	checks    = newForm(`none|`+check+`(\n`+check+`)*`,
		"a check such as tcp://localhost:5432 or exec:pg_isready; give one with a login in the container's env")
	reaction = oneOf("auto", "report", "exit")
)

// forms has every setting that an annotation may give.
var forms = map[setting]form{
	"preset": newForm(presetNames()+"|postgresql|mariadb|valkey|mongo|scylladb|opensearch|none",
		"one of "+strings.ReplaceAll(presetNames(), "|", ", ")+", none"),
	"db-address": anAddress, "name": aName, "chdir": aPath, "pid-file": aPath, "hold-file": aPath, "server-log": aPath,
	"server":       newForm(listOf(`\w[\w.-]*`), "the name of a process, such as mysqld"),
	"user":         newForm(`\d{1,9}(:\d{1,9})?`, "numbers such as 999:999; give a name in the container's env"),
	"watch-output": newForm("auto|"+yes+"|"+no, "auto, on or off"),

	"ok-codes": codes, "stop-codes": codes, "oom-codes": codes, "on-exit-zero": oneOf("auto", "fail", "pass"), "on-oom": reaction, "on-crash": reaction,
	"stop-at-memory": newForm(`([2-9]|[1-9]\d)(\.\d+)?%?|off`, "a percentage such as 90"),
	"exit-map":       newForm(listOf(`(`+code+"|"+signal+"|"+reason+`)=(`+code+`)`), "pairs such as stopped=0"),

	"restart": oneOf("never", "on-failure", "always"), "restart-on": endings, "no-restart-on": endings,
	"max-restarts":   newForm(`\d{1,6}|unlimited`, "a number, or unlimited"),
	"restart-window": aDuration, "backoff": aDuration, "backoff-max": aDuration,

	"stop-on":      newForm(listOf(receivable), "signals such as TERM,INT"),
	"stop-signal":  newForm(`(`+signal+`)(,(`+duration+`),(`+signal+`))*`, "a signal, or steps such as TERM,30s,INT"),
	"signal-map":   newForm(listOf(receivable+`=(`+signal+`|none)`), "pairs such as HUP=USR1"),
	"pre-stop":     newForm(shellWords, "a command on one line, with its quotes closed and no backslash"),
	"stop-timeout": aTimeout, "pre-stop-timeout": aDuration, "signal-group": aSwitch, "leftover-timeout": aDuration,

	"listen": newForm(`(((0\.0\.0\.0|127\.0\.0\.1|localhost|\[::1?\]))?:)?(`+port+`)|off`, "an address such as :9770"),
	"ready":  checks, "live": checks, "check-interval": aDuration, "check-timeout": aDuration,
	"check-failures": newForm(`[1-9]\d{0,5}`, "a number from 1"), "start-timeout": aTimeout, "stall-timeout": aTimeout,
	"on-unhealthy": oneOf("report", "exit"), "linger": newForm(duration+"|0|auto|off", "a duration such as 30s, or auto"),

	"data-dir": aPath, "lock-timeout": aDuration, "on-data-loss": oneOf("report", "exit"), "require-data": aSwitch, "require-setup": aSwitch,
	"require-mount": aSwitch, "require-file": aName, "disk-timeout": aTimeout,

	"state-dir": aPath, "termination-log": aPath, "quote": oneOf("known", "tail"),
	"log-format": oneOf("text", "json"), "log-level": oneOf("debug", "info", "warn", "error"),

	"main": names, "strict-compat": aSwitch,
}

func presetNames() string {
	var all []string
	for _, db := range databases {
		all = append(all, db.preset)
	}
	return strings.Join(all, "|")
}

var (
	isOff      = newForm(no+"|none|report|", "").pattern.MatchString
	knowsSetup = newForm("postgres(ql)?|mysql|mariadb|mongo(db)?|clickhouse", "").pattern.MatchString
)

// checkTogether finds an annotation that candor would refuse for want of another setting. all has the container's other settings too.
func checkTogether(wished, all settings) error {
	needs := func(name setting, what string) error {
		return fmt.Errorf("the annotation %s%s needs %s; add that, or remove it", annotationPrefix, name, what)
	}
	for _, name := range []setting{"require-data", "require-mount", "require-file", "disk-timeout", "on-data-loss"} {
		// Unlike the others, require-file has no word for off.
		if isOn := !isOff(wished[name]) || name == "require-file" && wished[name] != ""; isOn && isOff(all["data-dir"]) {
			return needs(name, annotationPrefix+"data-dir")
		}
	}
	switch {
	case !isOff(wished["db-address"]) && isOff(all["preset"]):
		return needs("db-address", annotationPrefix+"preset")
	case !isOff(wished["require-setup"]) && !knowsSetup(all["preset"]):
		return needs("require-setup", "the preset postgres, mysql, mongodb or clickhouse")
	case !isOff(all["data-dir"]) && wished["data-dir"]+wished["state-dir"] != "" && within(cmp.Or(all["state-dir"], stateDir), all["data-dir"]):
		return needs("data-dir", "a "+annotationPrefix+"state-dir outside it")
	}
	return nil
}
