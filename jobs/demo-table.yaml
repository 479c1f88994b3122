# The second half of `make demo`: a forecast for the whole generated catalogue, with its clusters.
data: demo
out: runs/demo-table
generate: {size: 3000}
whole_table: true
audit: {groups: market, show_records: true}
