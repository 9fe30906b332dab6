from .database import open_database as open_database
from .placement import place as place
from .placement import to_expression as to_expression
from .questions import Answer as Answer
from .questions import ask as ask
