"""Engines carry blueprints out. None of them knows a component."""
