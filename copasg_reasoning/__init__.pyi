from .placement import place as place
