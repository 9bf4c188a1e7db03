"""The operations that take an operator together with its clusters."""
