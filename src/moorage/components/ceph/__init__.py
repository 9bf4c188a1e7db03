"""Ceph storage through Rook: the operator and its clusters."""
