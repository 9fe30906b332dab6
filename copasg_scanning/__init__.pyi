from .identification import identify as identify
