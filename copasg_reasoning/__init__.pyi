from .database import open_database as open_database
from .placement_requests import place as place
from .placement_requests import to_expression as to_expression
from .questions import Answer as Answer
from .questions import ask as ask
