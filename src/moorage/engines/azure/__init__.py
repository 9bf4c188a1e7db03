"""The azure engine: one deployment stack per installation."""
