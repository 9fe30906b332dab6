"""The code that a checkpoint carries. It must run without copasg, and `transformers` copies only flat imports."""
