"""The main job: `python jobs/sweep.py`, or `ray job submit -- python jobs/sweep.py`. It takes `rayem sweep`'s flags."""

import sys

from rayem.cli import main

if __name__ == "__main__":
    main(["sweep", *sys.argv[1:]])
