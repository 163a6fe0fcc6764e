//go:build servers

package dropin

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/need"
	"github.com/candor-init/candor/test/testkit/servers"
)

func TestProgramsGetTheSameLocale(t *testing.T) {
	t.Parallel()
	// These stand in for the image's locales: C.UTF-8 and one other in directories, and a third in the archive.
	root := container.Dir(t)
	locales := root + "/usr/lib/locale"
	require.NoError(t, os.MkdirAll(locales, 0o755))
	for _, name := range []string{"C.utf8", "xx_XX.utf8", "elsewhere/zz_ZZ.UTF-8"} {
		require.NoError(t, os.CopyFS(locales+"/"+name, os.DirFS("/usr/lib/locale/C.utf8")))
	}
	require.NoError(t, os.CopyFS(root+"/yy_YY.UTF-8", os.DirFS("/usr/lib/locale/C.utf8")))
	output, err := exec.Command(need.Program(t, "localedef", "libc-bin"), "--prefix", root, "--add-to-archive", root+"/yy_YY.UTF-8").CombinedOutput()
	require.NoError(t, err, "%s", output)

	const coerced, unset = "C.UTF-8", "unset"
	for _, c := range []struct{ env, file, want string }{
		{want: coerced},
		{env: "CANDOR_STRICT_COMPAT=1", want: coerced},
		{env: "LANG=C", want: coerced},
		{env: "LANG=POSIX", want: coerced},
		{env: "LANG= LC_ALL= LC_CTYPE=", want: coerced},
		{env: "LANG=no_NO.UTF-8", want: coerced},
		{env: "LANG=yy_Y", want: coerced},
		{env: "LANG=C.UTF-8 LC_CTYPE=C", want: coerced},
		{env: "LANG=C.UTF-8 LC_CTYPE=UTF-8", want: coerced},
		{env: "PYTHONCOERCECLOCALE=1", want: coerced},
		{env: "PYTHONCOERCECLOCALE=0", want: unset},
		{env: "LC_ALL=C", want: unset},
		{env: "LC_ALL=no_NO.UTF-8", want: unset},
		{env: "LANG=C.UTF-8", want: unset},
		{env: "LANG=xx_XX.UTF-8", want: unset},
		{env: "LANG=yy_YY.UTF-8", want: unset},
		{env: "LANG=zz_ZZ.UTF-8 LOCPATH=/usr/lib/locale/elsewhere", want: unset},
		{env: "LANG=C LC_CTYPE=xx_XX.utf8", want: "xx_XX.utf8"},
		{file: "environment=LANG=xx_XX.UTF-8", want: coerced},
		{file: "environment=LC_CTYPE=POSIX", want: "POSIX"},
		{file: `environment=LC_CTYPE="was %(ENV_LC_CTYPE)s"`, want: "was " + coerced},
	} {
		t.Run(c.env+c.file, func(t *testing.T) {
			t.Parallel()
			sideBySide(t, "supervisord", func(t *testing.T, tool string) {
				s := newSite(t, "[program:look]\ncommand=sh -c 'echo ${LC_CTYPE-unset} >$DIR/out; exec sleep 999'\n"+c.file)
				s.awaitFile(container.Start(t, container.Spec{
					Setup: "mount -n --bind " + locales + " /usr/lib/locale", Args: []string{tool, "-c", s.file}, Env: strings.Fields(c.env),
				}), "out", "\n")
				require.Equal(t, c.want+"\n", container.Read(s.path("out")))
			})
		})
	}
}

func TestInitdbChoosesUTF8InAnImageWithNoLocale(t *testing.T) {
	t.Parallel()
	sideBySide(t, "supervisord", func(t *testing.T, tool string) {
		s := newSite(t, "[program:setup]\nuser=postgres\nautorestart=false\nstdout_logfile=$DIR/out\n"+
			"command=sh -c '"+servers.PostgresBin(t)+"/initdb --no-sync --wal-segsize=1 -D "+servers.EmptyPostgres(t).Dir+"; exec sleep 999'")
		s.awaitFile(s.start(t, tool), "out", "text search configuration")
		require.Contains(t, container.Read(s.path("out")), `encoding has accordingly been set to "UTF8"`)
	})
}
