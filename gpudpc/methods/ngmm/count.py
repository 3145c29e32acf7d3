from gpudpc.methods.count import count_from_scores as find_count  # noqa
