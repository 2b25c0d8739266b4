#!/bin/sh
# Stands in for Docker's command line: it notes what it is asked, and its one container listens at a given address.
PATH=/usr/bin:/bin
asked=$(dirname "$0")/asked
case $1 in
version) echo 27.0.0 ;;
run)
  printf '%s\n%s\n' "$*" "$(cat /dev/stdin)" >>"$asked"
  exec sleep 3600
  ;;
port) test -s "$asked" && echo "9443/tcp -> ADDRESS" ;;
*) echo "$*" >>"$asked" ;;
esac
