"""The paper's Tables 2 to 4, on one of our datasets."""
