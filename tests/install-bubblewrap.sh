#!/bin/sh
# Makes sure that the shell's tests have a real sandbox.
has() { command -v "$1" >/dev/null 2>&1; }

has bwrap && exit 0
echo "The tests need bubblewrap. Installing it."

if has apt-get; then
    [ "$(id -u)" = 0 ] && as_root= || as_root=sudo
    $as_root apt-get update -qq
    $as_root apt-get install -y -qq bubblewrap && exit 0
fi
echo "Could not install bubblewrap, which needs Linux. Install it with your package manager, then try again." >&2
exit 1
