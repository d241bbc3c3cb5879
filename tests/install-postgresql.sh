#!/bin/sh
# Makes sure that the tests have a real PostgreSQL server. Run from the top of the checkout.
has() { command -v "$1" >/dev/null 2>&1; }

has initdb && exit 0
for each in /usr/lib/postgresql/*/bin/initdb; do [ -x "$each" ] && exit 0; done
echo "The tests need PostgreSQL. Installing it."

if has apt-get; then
    [ "$(id -u)" = 0 ] && as_root= || as_root=sudo
    $as_root apt-get update -qq
    # Without this setting, Debian would make and start a server of its own.
    $as_root mkdir -p /etc/postgresql-common/createcluster.d
    echo "create_main_cluster = false" | $as_root tee /etc/postgresql-common/createcluster.d/tests.conf >/dev/null
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends postgresql && exit 0
elif has brew; then
    brew install postgresql && exit 0
fi
echo "Could not install PostgreSQL. Install it with your package manager, then run 'make test' again." >&2
exit 1
