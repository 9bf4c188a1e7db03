"""What the Jobs of `verify` run, in `sh`, on the servers' own image.

They read the variables that `client.variables` gives.
User N has USER_N, PASSWORD_N and EXCUSE_N: the error codes that its own limits may cause.
"""

from moorage.blueprint.operations import CANNOT_TELL
from moorage.components.clickhouse.server.operations.client import CONFIGURE

# The client takes the password from its environment, so that it is in no argument.
_SHARED = f"""\
cannot_tell='{CANNOT_TELL}'
{CONFIGURE}
become() {{
  eval "user=\\$USER_$1 excuse=\\$EXCUSE_$1 CLICKHOUSE_PASSWORD=\\$PASSWORD_$1"
  export CLICKHOUSE_PASSWORD
}}
ask() {{
  timeout 20 clickhouse-client --config-file "$config" ${{SECURE:+--secure}} \\
    --host "${{1%:*}}" --port "${{1##*:}}" --user "$user" --query "$2" </dev/null
}}
is_excused() {{ [ -n "$excuse" ] && echo "$said" | grep -qE "Code: ($excuse)\\."; }}
why() {{ echo "$said" | grep -m 1 'Code: ' || echo "${{said:-No answer in 20 s}}" | tail -n 1; }}
# A server that has just started can take a minute to find the Keepers.
patiently() {{
  end=$(($(date +%s) + 60))
  until said=$("$@" 2>&1); do
    if is_excused || [ "$(date +%s)" -ge "$end" ]; then return 1; fi
    sleep 2
  done
}}
"""

# Dropping a table's last replica removes its path from the Keeper. Each run takes a new path, so
# that what a lost server left there is in nobody's way.
ROWS = (
    _SHARED
    + """\
table=moorage_verify.probe
drop='DROP DATABASE IF EXISTS moorage_verify SYNC'
must() {
  cause=$1; shift
  patiently "$@" && return
  for one in $servers; do ask "$one" "$drop" >/dev/null 2>&1; done
  is_excused && cause="${cannot_tell}the networks or rights of $user keep the check out"
  echo "$cause. $(why)"
  exit 1
}
has_rows() {
  found=$(ask "$1" "SELECT uniqExact(writer) FROM $table") || return
  [ "$found" = "$2" ] || { echo "It has $found of $2"; return 1; }
}

become 0
for server in $servers; do
  must "${server%:*} does not let $user in" ask "$server" 'SELECT 1'
  must "${server%:*} cannot drop the table of an earlier check" ask "$server" "$drop"
done
shard=0
while read -r sort replicas; do
  shard=$((shard + 1)) count=0
  path=$KEEPER_PATH-$shard-$(date +%s)
  for server in $replicas; do
    name=${server%:*} count=$((count + 1)) engine=MergeTree
    [ "$sort" = replicated ] && engine="ReplicatedMergeTree('$path', '$name')"
    must "$name makes no database" ask "$server" 'CREATE DATABASE IF NOT EXISTS moorage_verify'
    must "$name makes no $sort table" ask "$server" \\
      "CREATE TABLE IF NOT EXISTS $table (writer String) ENGINE = $engine ORDER BY writer"
    must "$name takes no row" ask "$server" "INSERT INTO $table SELECT '$name'"
  done
  for server in $replicas; do
    must "${server%:*} lacks rows that its shard took" has_rows "$server" "$count"
  done
done <<END
$SHARDS
END
for server in $servers; do
  must "${server%:*} cannot drop the table" ask "$server" "$drop"
done
"""
)

LOGINS = (
    _SHARED
    + """\
number=0 refused=
while [ "$number" -lt "$USERS" ]; do
  become "$number"
  for server in $servers; do
    patiently ask "$server" 'SELECT 1' && continue
    is_excused || { echo "$user cannot log in to ${server%:*}. $(why)"; exit 1; }
    refused="$refused${refused:+, }$user"
    break
  done
  number=$((number + 1))
done
[ -z "$refused" ] && exit 0
echo "${cannot_tell}only $refused could not, which may be for the Job's address"
exit 1
"""
)
