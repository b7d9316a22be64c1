"""Which of the program's functions and regions the time belongs to."""
