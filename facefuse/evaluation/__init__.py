"""Put systems through a split, with and without missing data, and say how sure the resulting rates are."""
