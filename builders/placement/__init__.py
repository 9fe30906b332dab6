"""Proto-relations: where a new object would have to be to fulfil a relation."""
