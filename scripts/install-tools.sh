#!/bin/sh
# Installs a program that the tests need beside Python's packages, unless it is on PATH.
set -eu
cd "$(dirname "$0")/.."
PATH="$PWD/.tools/bin:$PATH"

# Takes the program's name and its package's. Each package gets a folder of its own under .tools.
from_conda_forge() {
    "$1" --version > /dev/null 2>&1 && return
    conda=$(command -v micromamba || command -v mamba || command -v conda) ||
        { echo "The tests need $1. Put it on PATH, or install micromamba or conda." >&2; exit 1; }
    "$conda" create --yes --quiet --prefix "$PWD/.tools/$1" --override-channels --channel conda-forge "$2"
    mkdir -p .tools/bin
    ln -sf "../$1/bin/$1" .tools/bin/
}

case "$1" in
minio) from_conda_forge minio minio-server ;;
llama-server) from_conda_forge llama-server 'llama.cpp=*=cpu_*' ;;
python3.14) from_conda_forge python3.14 'python=3.14.*=*_cp314' ;;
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
