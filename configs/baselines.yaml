# Every run is scored beside these, and they forecast a series that is too short for its model.
plain: Naive
seasonal: SeasonalNaive
