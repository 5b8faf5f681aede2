#!/usr/bin/env bash
# Builds an archive for each platform, a .deb for each Linux one, and their checksums, into dist/.
#
#   deploy/release.sh [OS/ARCH]...
#
# Go stamps the version, from the commit and its tag. MAINTAINER fills that field of the .deb.
set -euo pipefail
cd "$(dirname "$0")/.."

(($#)) || set -- linux/amd64 linux/arm64 darwin/arm64
for platform; do
  if [[ ! $platform =~ ^(linux|darwin)/(amd64|arm64)$ ]]; then
    echo "release.sh: $platform is not a platform; write linux or darwin, a slash, and amd64 or arm64" >&2
    exit 2
  fi
done
if ! SOURCE_DATE_EPOCH=$(git log -1 --format=%ct); then
  echo "release.sh: the version comes from Git, so this needs a clone" >&2
  exit 1
fi
export SOURCE_DATE_EPOCH

nfpm_version=v2.48.0
nfpm="${XDG_CACHE_HOME:-$HOME/.cache}/tandem/nfpm-$nfpm_version/nfpm"
[[ -x $nfpm ]] || GOBIN=$(dirname "$nfpm") go install "github.com/goreleaser/nfpm/v2/cmd/nfpm@$nfpm_version"

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p dist
made=()

for platform; do
  os=${platform%/*} arch=${platform#*/}
  CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -buildvcs=true -trimpath -ldflags="-s -w" -o "$stage/gateway" ./cmd/gateway
  version=$(go version -m "$stage/gateway" | awk '$1 == "mod" { print $3 }')
  if [[ $version != v* ]]; then
    echo "release.sh: Go stamped the version $version; build in a full clone, not in a worktree" >&2
    exit 1
  fi
  version=${version#v}
  name=tandem_${version}_${os}_$arch

  mkdir "$stage/$name"
  cp -R "$stage/gateway" README.md SECURITY.md CONTRIBUTING.md docs examples deploy "$stage/$name"
  # GNU tar's flags, so that one commit always gives the same bytes.
  tar -C "$stage" --sort=name --owner=0 --group=0 --numeric-owner --mode=u=rwX,go=rX --mtime="@$SOURCE_DATE_EPOCH" \
    -c "$name" | gzip -n >"dist/$name.tar.gz"
  made+=("$name.tar.gz")

  if [[ $os == linux ]]; then
    # Debian sorts 1.0.0~rc.1 before 1.0.0, as semantic versioning does 1.0.0-rc.1.
    VERSION=$(tr - '~' <<<"$version") ARCH=$arch BINARY=$stage/gateway MAINTAINER=${MAINTAINER:-unspecified} \
      "$nfpm" package --config deploy/debian/nfpm.yaml --packager deb --target "dist/$name.deb" >/dev/null
    made+=("$name.deb")
  fi
done

(cd dist && sha256sum "${made[@]}" | tee SHA256SUMS)
