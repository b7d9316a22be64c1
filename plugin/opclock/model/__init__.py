"""What a profile is, whoever recorded it: columns of events, operators and graphs."""
