#!/bin/sh
# Sets `config` to the client's file, and `servers` to every HOST:PORT.
# shellcheck disable=SC2034 # for the programs that read this one
config=$(mktemp -d)/client.xml
if [ -z "${SECURE:-}" ]; then
  echo '<config/>'
else
  trust='<verificationMode>none</verificationMode>' handler=Accept
  if [ -s "$AUTHORITY" ]; then
    trust="<verificationMode>strict</verificationMode><caConfig>$AUTHORITY</caConfig>"
    handler=Reject
  fi
  echo "<config><openSSL><client>$trust<invalidCertificateHandler>"
  echo "<name>${handler}CertificateHandler</name>"
  echo '</invalidCertificateHandler></client></openSSL></config>'
fi >"$config"
servers=$(echo "$SHARDS" | cut -d ' ' -f 2-)
