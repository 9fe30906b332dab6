from .scenes import generate_scene as generate_scene
from .scenes import read_output as read_output
from .scenes import render_cycles as render_cycles
