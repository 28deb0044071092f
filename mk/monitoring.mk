# The system tests scrape the broker with a real Prometheus, and check monitoring/ with its promtool.

PACKAGES_monitoring := prometheus

test-system: build/packages/monitoring
