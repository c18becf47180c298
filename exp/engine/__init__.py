"""What experiments and forecasts share: a model behind one convention, its training, scores and bands."""
