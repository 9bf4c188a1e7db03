"""What runs in the pods of a ClickHouse. These files are shipped as text."""
