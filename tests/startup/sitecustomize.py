"""Python runs this first in each process that the tests start, since conftest.py puts its folder on PYTHONPATH.

Those processes spend most of their short lives importing, and collecting garbage would take a good part of that.
"""

import gc

gc.set_threshold(50_000)
