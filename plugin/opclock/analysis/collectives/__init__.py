"""Communication between ranks: each collective, its bandwidth, and who waited for whom."""
