#!/bin/sh
# Makes sure that the console's tests have a real browser. They look for the same names, in tests/support/browser.py.
has() { command -v "$1" >/dev/null 2>&1; }

for browser in "${CHROMIUM:-chromium}" chromium-browser google-chrome; do
    has "$browser" && exit 0
done
echo "The tests need chromium. Installing it."

if has apt-get; then
    [ "$(id -u)" = 0 ] && as_root= || as_root=sudo
    $as_root apt-get update -qq
    $as_root apt-get install -y -qq --no-install-recommends chromium && exit 0
fi
echo "Could not install chromium. Install it with your package manager, or set CHROMIUM to the path of Chromium or" >&2
echo "Chrome, then run 'make test' again." >&2
exit 1
