"""Child processes: the parent's side in `children`, and their own in `child_main`."""
