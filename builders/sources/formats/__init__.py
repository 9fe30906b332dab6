"""One reader for each file format. Each returns a tree of nodes; `readers` says which one a file needs."""
