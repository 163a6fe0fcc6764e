# The archives, their SBOMs and the krew manifest. `make dist` runs this as a snapshot, which publishes nothing, and sets the variables.
version: 2
project_name: candor
dist: bin/release/out
snapshot:
  version_template: '{{ trimprefix .Env.VERSION "v" }}'
env: [CGO_ENABLED=0]
release: {disable: true}

builds:
  - id: candor
    binary: candor
    main: ./cmd/candor
    goos: [linux]
    tags: ["{{ .Env.TAGS }}"]
    ldflags: ["{{ .Env.STAMP }}"]
    <<: &build
      goarch: [amd64, arm64]
      flags: [-trimpath, -buildvcs=false]
      mod_timestamp: "946684800" # the archives' time, below
    hooks:
      # What is linked depends on the platform, and so do the notices.
      post:
        - cmd: go-licenses save ./cmd/candor --ignore github.com/candor-init --save_path "{{ dir .Path }}/licenses/candor"
          env: ["GOOS={{ .Os }}", "GOARCH={{ .Arch }}", "GOFLAGS=-tags={{ .Env.TAGS }}"]
        # go-licenses leaves out the standard library.
        - install -D -t "{{ dir .Path }}/licenses/candor/go" "{{ .Env.GOROOT }}/LICENSE" "{{ .Env.GOROOT }}/PATENTS"
  - id: kubectl-candor
    binary: kubectl-candor
    dir: kubernetes
    main: ./cmd/kubectl-candor
    goos: [linux, darwin, windows]
    ldflags: ["-s -w -X main.stampedVersion={{ .Env.VERSION }} -X main.defaultImage={{ .Env.IMAGE }}"]
    <<: *build
    hooks:
      post:
        - cmd: go-licenses save ./cmd/kubectl-candor --ignore github.com/candor-init --save_path "{{ dir .Path }}/licenses/kubectl-candor"
          dir: kubernetes
          env: ["GOOS={{ .Os }}", "GOARCH={{ .Arch }}"]
        - install -D -t "{{ dir .Path }}/licenses/kubectl-candor/go" "{{ .Env.GOROOT }}/LICENSE" "{{ .Env.GOROOT }}/PATENTS"
        # It also takes only one licence from a package, and this one has two.
        - cmd: bash -ec 'cp "$(go list -m -f {{ "{{.Dir}}" }} $0)/LICENSE.libyaml" "{{ dir .Path }}/licenses/kubectl-candor/$0"' go.yaml.in/yaml/v2
          dir: kubernetes

archives:
  - id: candor
    ids: [candor]
    <<: &archive
      name_template: "{{ .Binary }}-{{ .Os }}-{{ .Arch }}"
      format_overrides: [{goos: windows, formats: [zip]}]
      # With one owner, mode and time, every machine makes the same bytes. A zip file has no time before 1980.
      builds_info: {owner: root, group: root, mode: 0755}
      files:
        - {src: LICENSE, info: &text {owner: root, group: root, mode: 0644, mtime: "2000-01-01T00:00:00Z"}}
        - {src: "{{ dir .ArtifactPath }}/licenses", dst: licenses, info: *text}
  - id: kubectl-candor
    ids: [kubectl-candor]
    <<: *archive

sboms:
  - artifacts: archive
    documents: ["{{ .ArtifactName }}.cdx.json"]
    # The serial number and the time would differ in each run, and syft cannot read the program's own version.
    cmd: bash
    args:
      - -euo
      - pipefail
      - -c
      - syft scan -q "{{ .ArtifactName }}" --source-name "{{ .ArtifactName }}" --source-version "{{ .Env.VERSION }}" -o cyclonedx-json
        --override-default-catalogers go-module-binary-cataloger
        | jq 'del(.serialNumber, .metadata.timestamp)
        | (.components[] | select(.name | startswith("github.com/candor-init/"))) |= (.version = "{{ .Env.VERSION }}" | .purl += "@" + .version)'
        >"{{ .ArtifactName }}.cdx.json"
    env: [SYFT_CHECK_FOR_APP_UPDATE=false, SYFT_FILE_METADATA_SELECTION=none]

# The Makefile's checksums have the image and the chart too.
checksum: {disable: true}

krews:
  - name: candor
    ids: [kubectl-candor]
    homepage: https://github.com/candor-init/candor
    url_template: https://github.com/candor-init/candor/releases/download/{{ .Env.VERSION }}/{{ .ArtifactName }}
    short_description: See why databases have failed
    description: Lists the databases of a cluster that have failed, why, and what to do. It also puts candor, a PID 1 for databases, into manifests.
    repository: {owner: candor-init, name: candor}
    skip_upload: true
