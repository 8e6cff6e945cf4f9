#!/bin/sh
# dist.sh VERSION OS-ARCH...: builds an archive for each platform, and for Linux a .deb, into dist/release.
set -eu
version=$1
shift
cd "$(dirname "$0")/.."
release=$PWD/dist/release
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
rm -rf "$release"
mkdir -p "$release"
umask 022

# Debian's versions start with a digit.
case $version in
  v[0-9]*) debian_version=${version#v} ;;
  *) debian_version=0~$version ;;
esac

deb() {
  root=$stage/deb-$1
  packaging/install.sh "$stage/maintd" "$root/usr" /usr
  install -d "$root/DEBIAN" "$root/etc/maintd"
  sed -e 's|^state_dir = "[^"]*"|state_dir = "/var/lib/maintd/state"|' -e 's|^warehouse = "warehouse"|warehouse = "/var/lib/maintd/warehouse"|' \
    maintd.toml >"$root/etc/maintd/maintd.toml"
  sed -e "s|@VERSION@|$debian_version|" -e "s|@ARCH@|$1|" packaging/debian/control >"$root/DEBIAN/control"
  echo /etc/maintd/maintd.toml >"$root/DEBIAN/conffiles"
  install -m 755 packaging/debian/postinst packaging/debian/prerm "$root/DEBIAN"
  dpkg-deb --root-owner-group -Zgzip --build "$root" "$release/maintd_${debian_version}_$1.deb" >/dev/null
}

for platform in "$@"; do
  os=${platform%-*} arch=${platform#*-} name=maintd-$version-$platform
  GOOS=$os GOARCH=$arch go build -trimpath -ldflags "-s -w -X maintd/host/internal/cli.version=$version" -o "$stage/maintd" ./cmd/maintd
  packaging/install.sh "$stage/maintd" "$stage/$name" /usr/local
  tar -C "$stage" --owner=0 --group=0 -czf "$release/$name.tar.gz" "$name"
  if [ "$os" = linux ]; then deb "$arch"; fi
done
cd "$release"
sha256sum -- * >"$stage/SHA256SUMS"
mv "$stage/SHA256SUMS" .
ls
