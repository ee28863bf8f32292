#!/usr/bin/env bash
# Starts a pod's Sentinel. Its file is written anew each time, in case the Services were made again with other addresses.
set -euo pipefail
# shellcheck source=ops/deploy/kubernetes/redis/members.sh
. "$(dirname "$0")/members.sh"

# A Sentinel with no memory starts from the first member. The others' later epoch corrects it.
primary=${members[0]}
epochs=
if [[ -f sentinel.conf ]]; then
  read -ra earlier < <(sed -n 's/^# members //p' sentinel.conf)
  read -r _ _ _ earlier_primary _ < <(grep '^sentinel monitor ' sentinel.conf)
  for index in 0 1 2; do
    if [[ ${earlier[index]} == "$earlier_primary" ]]; then primary=${members[index]}; fi
  done
  epochs=$(grep -E '^sentinel (current|config|leader)-epoch ' sentinel.conf || true)
fi

{
  cat <<END
# members ${members[*]}
port $sentinel_port
sentinel announce-ip $own
sentinel monitor backlot $primary $data_port 2
sentinel down-after-milliseconds backlot 3000
sentinel failover-timeout backlot 10000
$epochs
END
  # All are listed, since only a primary that is up could tell of them. Fixed ids keep a Sentinel from counting twice.
  for index in 0 1 2; do
    member=${members[index]}
    id=$(printf '%040d' "$index")
    if [[ $member != "$primary" ]]; then echo "sentinel known-replica backlot $member $data_port"; fi
    if [[ $member == "$own" ]]; then
      echo "sentinel myid $id"
    else
      echo "sentinel known-sentinel backlot $member $sentinel_port $id"
    fi
  done
} >sentinel.conf.new
sync sentinel.conf.new
mv sentinel.conf.new sentinel.conf

exec redis-server sentinel.conf --sentinel --protected-mode no "$@"
