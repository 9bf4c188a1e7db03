"""Reading manifests: source positions, overrides, older spellings and shared field types."""
