# The open-world paper's size, on generated records: 126,277 of them, and over 12.6 million test pairs at 1:100.
data: demo
out: runs/full-scale
generate: {size: 126277}
build: {matches: 32000, test_ratios: [3, 100]}
matchers: [boosted]
audit: {groups: [market, category]}
