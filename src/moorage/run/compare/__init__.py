"""Plans between two versions of the manifests, with the older one in place of a cluster."""
