#!/bin/sh
# Backs the store up while it runs, into a new file in the given folder, and prints that file's name.
set -eu
folder=$(cd "${1:?Usage: backup.sh FOLDER}" && pwd)
cd "$(dirname "$0")/.."

# The restore reads the time from the name, to know how far to rewind Kafka.
name=casemill-$(date -u +%s).zip
inside=/var/lib/clickhouse/backups/$name
server() { docker compose exec -T --user clickhouse clickhouse "$@"; }

# Erasure does not reach a backup, so no copy stays on the server.
trap 'rm -f "$folder/.$name"; server rm -f "$inside"' EXIT
server clickhouse-client --query "BACKUP DATABASE casemill TO File('$name')" >/dev/null
umask 077
server cat "$inside" >"$folder/.$name"
mv "$folder/.$name" "$folder/$name"
echo "$folder/$name"
