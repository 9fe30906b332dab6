"""Running trained models: finding the objects of a photo, joining views, and scoring on a dataset."""
