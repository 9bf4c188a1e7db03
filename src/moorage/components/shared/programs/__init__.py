"""What runs in the pods of any kind. These files are shipped as text."""
