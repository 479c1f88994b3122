#!/bin/sh
# Installs a program that the tests need beside Python's packages, unless it is on PATH: minio or chromium.
set -eu
cd "$(dirname "$0")/.."
PATH="$PWD/.tools/bin:$PATH"

case "$1" in
minio)
    command -v minio > /dev/null && exit
    conda=$(command -v micromamba || command -v mamba || command -v conda) ||
        { echo "The cluster tests need MinIO. Put minio on PATH, or install micromamba or conda." >&2; exit 1; }
    "$conda" create --yes --quiet --prefix "$PWD/.tools" --override-channels --channel conda-forge minio-server
    ;;
chromium)
    command -v chromedriver > /dev/null && exit
    if [ "$(id -u)" = 0 ] && command -v apt-get > /dev/null; then
        apt-get update -qq
        apt-get install --yes -qq chromium chromium-driver > /dev/null
    else
        echo "No chromedriver on PATH, so the browser tests will skip. On Debian: sudo apt-get install chromium-driver" >&2
    fi
    ;;
esac
