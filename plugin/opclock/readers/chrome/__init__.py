"""Chrome trace JSON, which most producers write in a dialect of their own."""
