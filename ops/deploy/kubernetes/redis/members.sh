# shellcheck shell=bash disable=SC2034
# Sourced by the scripts of a Redis pod, which run in its volume. Sets `members` to the addresses of all three, and `own`.
#
# They are those of the members' Services, and not the pods' own. Sentinel knows a server by its address, and a pod's
# changes at each restart. Names would not do either: Sentinel stops working for as long as a look-up hangs.

data_port=${DATA_PORT:-6379}
sentinel_port=${SENTINEL_PORT:-26379}

ask() { timeout 2 redis-cli -h "$1" -p "$2" "${@:3}" 2>/dev/null; }

members=()
for index in 0 1 2; do
  until read -r address _ < <(getent hosts "redis-member-$index"); do
    echo "waiting for the address of the Service redis-member-$index"
    sleep 1
  done
  members+=("$address")
done
own=${members[${POD_NAME##*-}]}
