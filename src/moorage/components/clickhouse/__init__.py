"""ClickHouse, and the Altinity operator that runs it."""
