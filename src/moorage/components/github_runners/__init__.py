"""GitHub Actions runners on Kubernetes: the controller and its scale sets."""
