#!/bin/bash
# Whether the Elasticsearch at this address takes the login, and serves every index.
login=$(printf 'elastic:%s' "$ELASTIC_PASSWORD" | base64 -w 0)
echo "header = \"Authorization: Basic $login\"" |
  curl --config - --silent --show-error --fail --noproxy '*' \
    "http://$1:9200/_cluster/health?wait_for_status=yellow&timeout=1s"
