# docs/contributing.md lists the variables and the secret that the repository needs.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  VERSION: ${{ github.ref_name }}
  REGISTRY: ${{ vars.REGISTRY }}

jobs:
  names:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0
          persist-credentials: false
      - run: make release-names
      - name: Check the tag by which go install finds kubectl-candor
        run: |
          git tag --points-at HEAD | grep -Fx "kubernetes/$VERSION" ||
            { echo "push the tag kubernetes/$VERSION for this commit too, and run this again"; exit 1; }

  checks:
    needs: names
    uses: ./.github/workflows/checks.yml

  release:
    needs: checks
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: write # the release and its files
      id-token: write # the certificate that signs an attestation
      attestations: write
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-go@b7ad1dad31e06c5925ef5d2fc7ad053ef454303e # v7.0.0
        with:
          # go.mod names the oldest Go that will do. A release takes the newest patch, and nothing that another run has cached.
          go-version: 1.26.x
          check-latest: true
          cache: false
      - uses: mamba-org/setup-micromamba@d7c9bd84e824b79d2af72a2d4196c7f4300d3476 # v3.0.0
        with:
          micromamba-version: 2.9.0-0
          init-shell: none
      - run: make dist
      - name: Log in to the registry
        env:
          USERNAME: ${{ vars.REGISTRY_USERNAME }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          echo "${PASSWORD:?give the repository the secret REGISTRY_PASSWORD}" |
            docker login "${REGISTRY%%/*}" --password-stdin --username "${USERNAME:?give the repository the variable REGISTRY_USERNAME}"
      - id: publish
        run: make publish && cat bin/release/digests >>"$GITHUB_OUTPUT"
      - uses: actions/attest@1e69f48acb82d1966a394da916b4c1698aa569d6 # v4.2.2
        with:
          subject-path: dist/*
      - uses: actions/attest@1e69f48acb82d1966a394da916b4c1698aa569d6 # v4.2.2
        with:
          subject-name: ${{ env.REGISTRY }}/candor
          subject-digest: ${{ steps.publish.outputs.image }}
          push-to-registry: true
          create-storage-record: false
      - uses: actions/attest@1e69f48acb82d1966a394da916b4c1698aa569d6 # v4.2.2
        with:
          subject-name: ${{ env.REGISTRY }}/charts/candor
          subject-digest: ${{ steps.publish.outputs.chart }}
          push-to-registry: true
          create-storage-record: false
      - run: gh release create "$VERSION" --verify-tag --generate-notes --prerelease="$PRERELEASE" dist/*
        env:
          GH_TOKEN: ${{ github.token }}
          PRERELEASE: ${{ contains(github.ref_name, '-') }}
