"""The rules that compare a live Ceph cluster with the rendered one."""
