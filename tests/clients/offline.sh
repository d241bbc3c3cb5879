#!/bin/sh
# Runs a command with no network but loopback. It needs Linux, with `unshare` and `ip`.
set -eu
PATH=$PATH:/usr/sbin:/sbin
exec unshare --map-root-user --net sh -c 'ip link set lo up && exec "$@"' - "$@"
