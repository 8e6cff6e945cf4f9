#!/bin/sh
# install.sh BINARY FOLDER PREFIX: lays maintd out in FOLDER, which will be at PREFIX when it runs.
set -eu
binary=$1 folder=$2 prefix=$3
cd "$(dirname "$0")/.."

install -d "$folder/bin" "$folder/share/maintd/plugins" "$folder/share/doc/maintd" "$folder/lib/systemd/system"
install -m 755 "$binary" "$folder/bin/maintd"
install -m 644 dist/plugins/*.wasm "$folder/share/maintd/plugins"
install -m 644 maintd.toml packaging/alerts.yaml packaging/grafana.json packaging/kubernetes.yaml "$folder/share/maintd"
install -m 644 README.md CHANGELOG.md "$folder/share/doc/maintd"
for part in docs/guide docs/reference docs/internals; do
  install -d "$folder/share/doc/maintd/$part"
  install -m 644 "$part"/* "$folder/share/doc/maintd/$part"
done
for unit in packaging/systemd/*.service; do
  target=$folder/lib/systemd/system/${unit##*/}
  BINARY=$prefix/bin/maintd awk '{ n = index($0, "@BINARY@") } n { $0 = substr($0, 1, n - 1) "\"" ENVIRON["BINARY"] "\"" substr($0, n + 8) } 1' "$unit" >"$target"
  chmod 644 "$target"
done
