#!/usr/bin/env bash
# Starts a pod's Redis, in the role that the Sentinels give it.
set -euo pipefail
# shellcheck source=ops/deploy/kubernetes/redis/members.sh
. "$(dirname "$0")/members.sh"

# The primary of the latest epoch. It fails unless two Sentinels answer, since one alone may have missed a failover.
current_primary() {
  local member
  for member in "${members[@]}"; do
    ask "$member" "$sentinel_port" sentinel master backlot | paste - - |
      awk '$1 == "ip" { ip = $2 } $1 == "config-epoch" { print $2, ip }' || true
  done | sort -rn | awk 'NR == 1 { ip = $2 } END { if (NR < 2) exit 1; print ip }'
}

# A primary with an empty disk would empty its replicas too. So it stays away, and the Sentinels choose another.
may_lead() {
  local member
  [[ -d appendonlydir ]] && return
  for member in "${members[@]}"; do
    [[ $member == "$own" || $(ask "$member" "$data_port" dbsize) == 0 ]] || return 1
  done
}

# A replica forgets at a restart how far it had come, so the Sentinels could prefer it to one that has more.
allow_promotion_once_in_step() {
  until [[ $(ask "$own" "$data_port" info replication) == *master_link_status:up* &&
    $(ask "$own" "$data_port" config set replica-priority 100) == OK ]]; do
    sleep 0.5
  done
}

until primary=$(current_primary) && { [[ $primary != "$own" ]] || may_lead; }; do
  if [[ -z $primary ]]; then
    echo "waiting for two Sentinels"
  else
    echo "this disk is empty: waiting for another primary, or for both other members to be empty too"
  fi
  sleep 1
done

role=()
if [[ $primary != "$own" ]]; then
  role=(--replicaof "$primary" "$data_port" --replica-priority 0)
  allow_promotion_once_in_step &
fi
exec redis-server --port "$data_port" --replica-announce-ip "$own" --protected-mode no "${role[@]}" \
  --appendonly yes --appendfsync always --maxmemory-policy noeviction \
  --min-replicas-to-write 1 --min-replicas-max-lag 5 --repl-diskless-sync-delay 0 "$@"
