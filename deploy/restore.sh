#!/bin/sh
# Restores a file that backup.sh wrote. Nothing is stopped or replaced until the whole file has loaded.
set -eu
file=${1:?Usage: restore.sh FILE}
began=$(basename "$file" | sed -n 's/^casemill-\([0-9][0-9]*\)\.zip$/\1/p')
: "${began:?The file must keep the name that backup.sh gave it, which holds its time}"
exec 3<"$file"
cd "$(dirname "$0")/.."

inside=/var/lib/clickhouse/backups/restoring.zip
# As the server's own user, which could not read a file that `docker cp` put there.
server() { docker compose exec -T --user clickhouse clickhouse "$@"; }
sql() { server clickhouse-client --query "$1" </dev/null; }

trap 'server rm -f "$inside"; sql "DROP DATABASE IF EXISTS casemill_restoring SYNC"' EXIT
server mkdir -p "$(dirname "$inside")"
server tee "$inside" <&3 >/dev/null
sql "DROP DATABASE IF EXISTS casemill_restoring SYNC"
sql "RESTORE DATABASE casemill AS casemill_restoring FROM File('restoring.zip')" >/dev/null
docker compose run --rm -T --env CASEMILL_CLICKHOUSE_DATABASE=casemill_restoring migrate

docker compose stop ingest console console-2 redaction assembly sampling labeling drift curation replay judges gate erasure

# What was taken away since the backup stays away, as far as the store that is being replaced can still tell.
carry() {
  sql "INSERT INTO casemill_restoring.$1 SELECT $2 FROM casemill.$1 FINAL WHERE $3" ||
    echo "Could not read $1 from the replaced store. Repeat those that were made since the backup." >&2
}
carry tombstones "*" 1
carry erasures "* REPLACE (NULL AS finished_at)" "erasure_id NOT IN (SELECT erasure_id FROM casemill_restoring.erasures WHERE finished_at IS NOT NULL)"
carry withdrawals "*" 1
carry withdrawn_sessions "*" 1
# Flagged words are searched for again, and confirmed ones removed again, unless the backup is further along.
carry leaks "* REPLACE (NULL AS searched, 0 AS version)" "state = 'flagged'"
carry leaks "* REPLACE ('confirmed' AS state, false AS swept_again, 2 AS version)" "leaks.state IN ('confirmed', 'removed', 'stopped')"
carry tokens "*" "revoked_at IS NOT NULL"

# A day is all that the raw topic keeps, so this covers any backlog at the time of the backup.
since=$(sql "SELECT formatDateTime(toDateTime($began - 86400, 'UTC'), '%Y-%m-%dT%H:%i:%S.000')")
docker compose exec -T kafka /opt/kafka/bin/kafka-consumer-groups.sh --bootstrap-server kafka:9092 \
  --all-groups --all-topics --reset-offsets --to-datetime "$since" --execute >/dev/null

sql "DROP DATABASE IF EXISTS casemill SYNC"
trap 'server rm -f "$inside"' EXIT
sql "RENAME DATABASE casemill_restoring TO casemill"
docker compose up --detach
