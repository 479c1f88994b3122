"""The survey of a generated table, by its size, beside comparing every two of its records in one region.

python -m jobs.perf.neighbourhood [RECORDS ...]
"""

import sys

from jobs.perf.measuring import measure

SURVEY = """
from rayem.datasets.generators.demo import generate_demo
from rayem.matchers.neighbourhood import regions, survey
regions.REGION = {region} or regions.REGION
survey.Surveyor(("title", "category"))(generate_demo({size}))
"""

sizes = list(map(int, sys.argv[1:] or ["16000", "126277"]))
print(f"{sizes[0]:,} in one region:", measure(sys.executable, "-c", SURVEY.format(region=sizes[0], size=sizes[0])))
for size in sizes:
    print(f"{size:,} in regions:", measure(sys.executable, "-c", SURVEY.format(region=0, size=size)))
