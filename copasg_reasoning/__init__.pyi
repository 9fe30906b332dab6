from .database import open_database as open_database
from .placement import place as place
