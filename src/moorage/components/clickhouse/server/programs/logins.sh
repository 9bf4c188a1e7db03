#!/bin/sh
# Logs in to every server as each user.
. "${0%/*}/as_user.sh"

number=0 refused=''
while [ "$number" -lt "$USERS" ]; do
  become "$number"
  for server in $servers; do
    attempt ask "$server" 'SELECT 1' && continue
    is_excused || fail "$user cannot log in to ${server%:*}. $(why)"
    refused="$refused${refused:+, }$user"
    break
  done
  number=$((number + 1))
done
[ -z "$refused" ] || cannot_tell "only $refused could not, which may be for the Job's address"
