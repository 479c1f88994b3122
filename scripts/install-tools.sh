#!/bin/sh
# Installs a program that the tests need beside Python's packages, unless it is on PATH.
set -eu
cd "$(dirname "$0")/.."
PATH="$PWD/.tools/bin:$PATH"

# Takes a folder's name under .tools, and the package to put there.
from_conda_forge() {
    conda=$(command -v micromamba || command -v mamba || command -v conda) ||
        { echo "The tests need $1. Put it on PATH, or install micromamba or conda." >&2; exit 1; }
    "$conda" create --yes --quiet --prefix "$PWD/.tools/$1" --override-channels --channel conda-forge "$2"
}

# Takes the program's name and its package's.
program() {
    "$1" --version > /dev/null 2>&1 && return
    from_conda_forge "$1" "$2"
    mkdir -p .tools/bin
    ln -sf "../$1/bin/$1" .tools/bin/
}

case "$1" in
minio) program minio minio-server ;;
llama-server) program llama-server 'llama.cpp=*=cpu_*' ;;
python3.14) program python3.14 'python=3.14.*=*_cp314' ;;
# It is built with profile-guided optimisation, as pyenv's is not. That saves a fifth of the time of each import.
quick-python) [ -x .tools/quick-python/bin/python ] || from_conda_forge quick-python python=3.11 ;;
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
