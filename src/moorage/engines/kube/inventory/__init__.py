"""What is installed, and who manages it."""
