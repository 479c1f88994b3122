"""Run `ray job submit -- python jobs/check.py` on a new cluster, before a sweep. It takes `rayem check`'s flags."""

import sys

from rayem.cli import main

if __name__ == "__main__":
    main(["check", *sys.argv[1:]])
