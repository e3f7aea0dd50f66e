#!/bin/sh
# Runs a command in a network namespace that has only the loopback interface. Needs Linux and iproute2.
exec unshare --map-root-user --net sh -c 'PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && exec "$@"' sh "$@"
