"""What runs in the pods of a Temporal. These files are shipped as text."""
