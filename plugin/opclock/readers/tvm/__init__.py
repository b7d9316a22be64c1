"""TVM's reports, debug traces and graphs."""
