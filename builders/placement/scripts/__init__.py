"""What runs in the Python that has `openvdb`, which need not have any of our packages."""
