"""What runs in the pods that verify a Ceph cluster. These files are shipped as text."""
