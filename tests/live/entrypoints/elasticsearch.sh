#!/bin/bash
# Serves on the pod's address. Each variable with a dot in its name is a setting.
set -eu
export ES_PATH_CONF=/tmp/config
cp -r "$RELEASE/config" /tmp
printf '%s\n' -XX:TieredStopAtLevel=1 -Djava.net.preferIPv4Stack=true > /tmp/config/jvm.options
if [ "${ELASTIC_PASSWORD:-}" ]; then
  bash "$RELEASE/bin/elasticsearch-keystore" add --force --stdin bootstrap.password <<< "$ELASTIC_PASSWORD"
fi
mapfile -t settings < <(env | sed -n 's/^[a-z_]*\./-E&/p')
exec bash "$RELEASE/bin/elasticsearch" "${settings[@]}" -Enetwork.host="$HOSTNAME" \
  -Epath.data=/usr/share/elasticsearch/data -Epath.logs=/tmp/logs \
  -Ecluster.routing.allocation.disk.threshold_enabled=false
