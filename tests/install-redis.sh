#!/bin/sh
# Makes sure that the tests have a real redis-server. Run from the top of the checkout.
has() { command -v "$1" >/dev/null 2>&1; }

has redis-server && exit 0
echo "The tests need redis-server. Installing it."

# A conda package goes into .tools, needs no root and starts no service.
for conda in micromamba mamba conda; do
    has $conda && $conda create --quiet --yes --prefix "$PWD/.tools" --override-channels --channel conda-forge redis-server && exit 0
done
if has apt-get; then
    [ "$(id -u)" = 0 ] && as_root= || as_root=sudo
    $as_root apt-get update -qq
    $as_root apt-get install -y -qq redis-server && exit 0
elif has brew; then
    brew install redis && exit 0
fi
echo "Could not install redis-server. Install it with your package manager, then run 'make test' again." >&2
exit 1
