"""Why a result is what it is: leaks, mistakes, ablations and what a cascade passed on."""
