//go:build dist

package dist

import (
	"context"
	"debug/buildinfo"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"

	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/need"
)

// target is a program for one platform. Each has an archive.
type target struct{ program, os, arch string }

func targets() (all []target) {
	for _, arch := range []string{"amd64", "arm64"} {
		all = append(all, target{"candor", "linux", arch})
		for _, system := range []string{"linux", "darwin", "windows"} {
			all = append(all, target{"kubectl-candor", system, arch})
		}
	}
	return all
}

func (g target) archive() string {
	if g.os == "windows" {
		return fmt.Sprintf("%s-windows-%s.zip", g.program, g.arch)
	}
	return fmt.Sprintf("%s-%s-%s.tar.gz", g.program, g.os, g.arch)
}

func (g target) binary() string {
	if g.os == "windows" {
		return g.program + ".exe"
	}
	return g.program
}

// release is what `make dist` has built in a copy of the project.
type release struct {
	source, dist    string
	registry, image string
	emulator        string   // runs programs for arm64
	env             []string // the release workflow's variables, and what it takes to reach the registry
}

func (r release) unpack(t *testing.T, g target) (dir string) {
	dir, command := container.DiskDir(t), "tar -xzf"
	if g.os == "windows" {
		command = need.Program(t, "unzip", "unzip") + " -q"
	}
	shell(t, dir, command+` "$ARCHIVE"`, "ARCHIVE="+filepath.Join(r.dist, g.archive()))
	return dir
}

func TestRelease(t *testing.T) {
	t.Parallel()
	if runtime.GOARCH != "amd64" {
		need.Skip(t, "an amd64 machine")
	}
	need.Program(t, "micromamba", "micromamba, of conda-forge")
	need.Program(t, "buildah", "buildah")
	host, env := startRegistry(t)
	r := release{source: export(t), registry: host + "/team", emulator: fetchEmulator(t)}
	r.dist, r.image = filepath.Join(r.source, "dist"), r.registry+"/candor:"+version
	// When make runs this test, its own variables must not reach the make below.
	r.env = append(env, "MAKEFLAGS=", "VERSION="+version, "REGISTRY="+r.registry)
	shell(t, r.source, "make dist", r.env...)

	t.Run("has a checksum for every file", func(t *testing.T) {
		checked := shell(t, r.dist, `sha256sum --check --strict SHA256SUMS | sed 's/: OK$//' | sort`)
		require.Equal(t, shell(t, r.dist, "ls | grep -vx SHA256SUMS | sort"), checked)
	})
	t.Run("is reproducible", func(t *testing.T) {
		other := export(t)
		shell(t, other, "chmod -R go= .; find . -exec touch -h {} +; umask 077; TZ=Asia/Tokyo make dist", r.env...)
		require.Equal(t, shell(t, r.dist, "cat SHA256SUMS"), shell(t, other, "cat dist/SHA256SUMS"))
	})
	t.Run("archive", func(t *testing.T) {
		candor := r.unpack(t, target{"candor", "linux", "amd64"}) + "/candor"
		require.Equal(t, "candor version "+version, shell(t, "/", candor+" version"))
		doesTheMainJob(t, candor)
		info, err := os.Stat(candor)
		require.NoError(t, err)
		require.LessOrEqual(t, info.Size(), int64(12.5*(1<<20)))
		// The other tests run what make build makes, so the release has to be the same.
		shell(t, r.source, "make build; cmp bin/candor "+candor, r.env...)
	})
	t.Run("arm64 under qemu-user", func(t *testing.T) {
		doesTheMainJob(t, r.emulator, r.unpack(t, target{"candor", "linux", "arm64"})+"/candor")
	})
	t.Run("only a released kubectl-candor names the image", func(t *testing.T) {
		requireInjects(t, r.unpack(t, target{"kubectl-candor", "linux", "amd64"})+"/kubectl-candor", r.image)
		shell(t, r.source, "make kubectl-candor", r.env...)
		requireInjects(t, r.source+"/bin/kubectl-candor", "candor:dev")
	})
	for _, g := range targets() {
		t.Run(g.archive(), func(t *testing.T) {
			dir := r.unpack(t, g)
			requireSBOM(t, filepath.Join(r.dist, g.archive()+".cdx.json"), requireProgram(t, dir, g))
		})
	}
	t.Run("krew manifest", r.testKrewManifest)
	t.Run("published", r.testPublished)
}

var noticeName = regexp.MustCompile(`(?i)^(licen[cs]e|notice|copying)`)

// requireProgram checks that dir has a program for its platform, with the notices of Go and of each module that the linker has recorded.
func requireProgram(t *testing.T, dir string, g target) *buildinfo.BuildInfo {
	t.Helper()
	info, err := buildinfo.ReadFile(filepath.Join(dir, g.binary()))
	require.NoError(t, err)
	require.Contains(t, info.String(), "\tGOOS="+g.os+"\n")
	require.Contains(t, info.String(), "\tGOARCH="+g.arch+"\n")
	require.Equal(t, read(t, "../../LICENSE"), read(t, dir+"/LICENSE"))

	sources := map[string]string{"go": shell(t, ".", "go env GOROOT")}
	modules := ""
	for _, module := range info.Deps {
		modules += " " + module.Path + "@" + module.Version
	}
	require.NotEmpty(t, modules)
	for line := range strings.Lines(shell(t, ".", "go list -m -f '{{.Path}} {{.Dir}}'"+modules)) {
		module, source, _ := strings.Cut(strings.TrimSpace(line), " ")
		sources[module] = source
	}
	for module, source := range sources {
		// go-licenses files a notice under the package that it was found for, which may be below the module.
		shipped := shell(t, dir, `find "licenses/`+g.program+"/"+module+`" -type f -exec cat {} +`)
		entries, err := os.ReadDir(source)
		require.NoError(t, err)
		entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool {
			return e.IsDir() || !noticeName.MatchString(e.Name()) || e.Name() == "LICENSE.docs" // No documentation is linked.
		})
		assert.NotEmpty(t, entries, "%s has no licence", module)
		for _, entry := range entries {
			notice := strings.TrimSpace(read(t, filepath.Join(source, entry.Name())))
			assert.True(t, strings.Contains(shipped, notice), "%s lacks %s of %s", g.archive(), entry.Name(), module)
		}
	}
	return info
}

func requireSBOM(t *testing.T, file string, info *buildinfo.BuildInfo) {
	t.Helper()
	type component struct{ Name, Version string }
	var sbom struct {
		BOMFormat  string
		Components []component
	}
	require.NoError(t, json.Unmarshal([]byte(read(t, file)), &sbom))
	require.Equal(t, "CycloneDX", sbom.BOMFormat)
	linked := []component{{info.Main.Path, version}, {"stdlib", info.GoVersion}}
	for _, module := range info.Deps {
		linked = append(linked, component{module.Path, module.Version})
	}
	require.ElementsMatch(t, linked, sbom.Components)
}

func (r release) testKrewManifest(t *testing.T) {
	var plugin struct {
		Metadata struct{ Name string }
		Spec     struct {
			Version   string
			Platforms []struct {
				Bin, URI, SHA256 string
				Selector         struct {
					Labels struct{ OS, Arch string } `yaml:"matchLabels"`
				}
			}
		}
	}
	require.NoError(t, yaml.Unmarshal([]byte(read(t, r.dist+"/candor.yaml")), &plugin))
	require.Equal(t, "candor", plugin.Metadata.Name)
	require.Equal(t, version, plugin.Spec.Version)
	var listed []target
	for _, platform := range plugin.Spec.Platforms {
		g := target{"kubectl-candor", platform.Selector.Labels.OS, platform.Selector.Labels.Arch}
		require.Equal(t, g.binary(), platform.Bin)
		require.Equal(t, "https://github.com/candor-init/candor/releases/download/"+version+"/"+g.archive(), platform.URI)
		require.Equal(t, platform.SHA256+"  "+g.archive(), shell(t, r.dist, "sha256sum "+path.Base(platform.URI)))
		listed = append(listed, g)
	}
	require.ElementsMatch(t, slices.DeleteFunc(targets(), func(g target) bool { return g.program == "candor" }), listed)
}

func (r release) testPublished(t *testing.T) {
	tools := shell(t, r.source, `make -s --eval 'tools: ; @echo $(TOOLS)/bin' tools`, r.env...)
	env := append(slices.Clone(r.env), "PATH="+os.Getenv("PATH")+":"+tools)
	require.Contains(t, refusal(t, r.source, "make publish VERSION=v0.0.2", r.env...), "run make dist with the same VERSION")
	require.Contains(t, refusal(t, r.source, "make publish REGISTRY=$REGISTRY/other", r.env...), "run make dist with the same VERSION")
	require.Contains(t, refusal(t, r.source, "make publish", r.env...), "401")
	shell(t, r.source, `crane auth login "${REGISTRY%%/*}" --username `+login+" --password "+login+"; make publish", env...)

	t.Run("chart", func(t *testing.T) {
		dir, chart := t.TempDir(), strings.TrimPrefix(version, "v")
		pulled := shell(t, dir, `helm pull "oci://$REGISTRY/charts/candor" --version `+chart+" 2>&1", env...)
		shell(t, dir, "cmp candor-"+chart+".tgz "+r.dist+"/candor-"+chart+".tgz; tar -xzf *.tgz")
		require.Equal(t, read(t, "../../examples/prometheus/alerts.yml"), read(t, dir+"/candor/files/port-rules.yml"))

		rendered := shell(t, dir, "helm template candor *.tgz --set monitoring.enabled=true,monitoring.portRules=true", env...)
		var images []string
		for _, match := range regexp.MustCompile(`(?:image: "|--image=)([^"]*)`).FindAllStringSubmatch(rendered, -1) {
			images = append(images, match[1])
		}
		require.Equal(t, []string{r.image}, slices.Compact(images))

		// What the workflow attests is the index that was built, and the chart that a user gets.
		digests := shell(t, r.dist, `tar -xzOf candor-image.tar.gz ./index.json | jq -r '"image=" + .manifests[].digest'`, env...) +
			"\nchart=" + regexp.MustCompile(`sha256:\w+`).FindString(pulled) + "\n"
		require.Equal(t, digests, read(t, r.source+"/bin/release/digests"))
	})

	for _, arch := range []string{"amd64", "arm64"} {
		t.Run("image for "+arch, func(t *testing.T) {
			b := newBuilder(t)
			id := b.run("/", `buildah pull -q --authfile "$DOCKER_CONFIG/config.json" --arch `+arch+" "+r.image, r.env...)
			var image struct {
				OCIv1 struct {
					Architecture string
					Config       struct {
						User       string
						Entrypoint []string
						Labels     map[string]string
					}
				}
			}
			require.NoError(t, json.Unmarshal([]byte(b.run("/", "buildah inspect --type image "+id)), &image))
			config, root := image.OCIv1.Config, b.mount(id)
			require.Equal(t, arch, image.OCIv1.Architecture)
			require.Equal(t, "65534:65534", config.User)
			require.Equal(t, []string{"/candor"}, config.Entrypoint)
			require.Equal(t, version, config.Labels["org.opencontainers.image.version"])
			requireProgram(t, root, target{"candor", "linux", arch})
			requireProgram(t, root, target{"kubectl-candor", "linux", arch})

			if arch == "arm64" {
				doesTheMainJob(t, r.emulator, root+"/candor")
				requireInjects(t, r.emulator+" "+root+"/kubectl-candor", r.image)
				return
			}
			doesTheMainJob(t, root+"/candor")
			// Both programs run as the image's user, with nothing but its files.
			c := container.Start(t, container.Spec{
				Setup: fmt.Sprintf("mkdir %[1]s/proc; mount --bind /proc %[1]s/proc", root),
				Args:  []string{"chroot", "--userspec", config.User, root, "/candor", "--", "/kubectl-candor", "--version"},
			})
			require.Zero(t, c.Wait())
			require.Contains(t, c.Output(), "kubectl candor version "+version)

			b.run(t.TempDir(), `printf 'FROM scratch\nCOPY --from=`+r.image+` /candor /usr/bin/candor\n' >Dockerfile
				buildah bud --isolation chroot --pull-never -t user .`)
			doesTheMainJob(t, b.mount("user")+"/usr/bin/candor")
		})
	}
}

func TestAReleaseNeedsAVersionAndARegistry(t *testing.T) {
	t.Parallel()
	source := export(t)
	for _, tc := range []struct{ version, registry, want string }{
		{"2a6760e", "localhost/team", "is no version"},
		{"1.2.3", "localhost/team", "is no version"},
		{"v1.2", "localhost/team", "is no version"},
		{"v1.2.3+build", "localhost/team", "is no version"},
		{"v1.2.3-rc.01", "localhost/team", "is no version"},
		{"v2.0.0", "localhost/team", "go install would refuse"},
		{"v10.0.0", "localhost/team", "go install would refuse"},
		{"v1.2.3", "", "REGISTRY=HOST/PATH"},
		{"v1.2.3", "team", "REGISTRY=HOST/PATH"},
		{"v1.2.3", "localhost/Team", "REGISTRY=HOST/PATH"},
		{"v1.2.3", "https://localhost", "REGISTRY=HOST/PATH"},
	} {
		assert.Contains(t, refusal(t, source, "make dist VERSION="+tc.version+" REGISTRY="+tc.registry), tc.want, tc)
	}
	for _, good := range []string{"v1.20.3", "v0.1.0-rc.1", "v1.2.3-4-g2a6760e-dirty"} {
		shell(t, source, "make release-names REGISTRY=localhost:5000/a/b-c VERSION="+good)
	}
}

// fetchEmulator returns a recent qemu-user. Debian 12's can fork while another thread holds one of its own locks, and the child then
// waits for ever. That hangs about one start of candor in ten.
func fetchEmulator(t *testing.T) string {
	prefix := container.DiskDir(t) + "/qemu"
	shell(t, "/", "micromamba create -q -y -p "+prefix+" --override-channels -c conda-forge qemu-execve-aarch64=10.2.2")
	return prefix + "/bin/qemu-execve-aarch64"
}

// refusal runs a command that has to fail, and returns its output.
func refusal(t *testing.T, dir, command string, env ...string) string {
	t.Helper()
	return shell(t, dir, "! "+command+" 2>&1", env...)
}

func read(t *testing.T, file string) string {
	t.Helper()
	content, err := os.ReadFile(file)
	require.NoError(t, err)
	return string(content)
}

// login is the registry's user, and also its password.
const login = "release"

// startRegistry serves a registry on loopback. It has TLS and a login, so that it is pushed to with the same flags as a public one.
func startRegistry(t *testing.T) (host string, env []string) {
	dir := container.DiskDir(t)
	socket := container.Dir(t) + "/socket"
	config := container.File(t, fmt.Sprintf(
		"version: 0.1\nstorage: {filesystem: {rootdirectory: %q}}\nhttp: {net: unix, addr: %q, relativeurls: true}\n", dir+"/data", socket))
	registry := exec.CommandContext(t.Context(), need.Program(t, "docker-registry", "docker-registry"), "serve", config)
	registry.Env = []string{} // It takes every REGISTRY_* variable for a setting.
	require.NoError(t, registry.Start())
	t.Cleanup(func() { _ = registry.Wait() })
	dial := func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", socket) }
	container.Eventually(t, "docker-registry listening", func() bool {
		conn, err := net.Dial("unix", socket)
		return err == nil && conn.Close() == nil
	})

	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "registry"})
	proxy.Transport = &http.Transport{DialContext: dial}
	front := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if user, password, _ := request.BasicAuth(); user != login || password != login {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		proxy.ServeHTTP(w, request)
	}))
	t.Cleanup(front.Close)
	authorities, logins := t.TempDir(), t.TempDir()
	container.Write(t, logins+"/config.json", "{}")
	container.Write(t, authorities+"/registry.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw})))
	// Go reads this directory as well as the system's file of authorities.
	return front.Listener.Addr().String(), []string{"SSL_CERT_DIR=" + authorities, "DOCKER_CONFIG=" + logins, "HELM_CONFIG_HOME=" + t.TempDir()}
}
